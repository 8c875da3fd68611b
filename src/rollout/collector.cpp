#include "rollout/collector.h"

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "distributed/balance.h"
#include "model/device.h"
#include "rollout/rollout_table.h"
#include "tasks/extract.h"
#include "tasks/program_text.h"

namespace stitch {
namespace {

constexpr double kMeetingsInATimeout = 4;
constexpr double kSlowerRank = 4;
constexpr double kGlanceSeconds = 0.1;

/// Whole jobs can start during sampling where the workers have devices of their own. On the trainer's GPU
/// they would wait for the lease and keep others from building, and on its cores their timings would suffer.
bool has_own_devices(const Config& config, const SandboxInfo& sandbox) {
  return !config.reward.workers.empty() || (sandbox.target == "cuda" && !config.sandbox.devices.empty());
}

std::vector<double> capacities(const SandboxInfo& sandbox, Collective& ranks) {
  return Json(ranks.gather(1.0 * sandbox.jobs / ranks_on_node(ranks))).get<std::vector<double>>();
}

const char* whose(const Launch& launch) { return launch.size > 1 ? " on rank 0" : ""; }

std::string describe_sampling(std::span<const ReplyWriter> writers, double seconds) {
  double tokens = 0;
  for (const ReplyWriter& writer : writers)
    tokens += static_cast<double>(writer.rollout().sequence.reply.size());
  return cat(std::ranges::count_if(writers, &ReplyWriter::done), "/", writers.size(), " replies, ",
             fixed(tokens / seconds, 0), " tokens/s");
}

/// Whether all verdicts are known within so many seconds.
bool wait_and_show(const ScoreBatch& batch, double seconds, const Launch& launch) {
  const log::Progress progress("scoring");
  for (const Stopwatch watch; !batch.wait_for(std::min(seconds - watch.seconds(), kGlanceSeconds));) {
    if (watch.seconds() >= seconds) return false;
    progress.show([&] { return cat(batch.known(), "/", batch.size(), " programs", whose(launch)); });
  }
  return true;
}

Submission submission_of(Round& round, Round::Place place) {
  const std::optional<std::string>& program = round.at(place).program;
  return {.id = cat(round.key.label, "-", place.group, "-", place.index),
          .prompt = round.groups[place.group].asked.prompt,
          .program = program ? files_in(*program) : Program{},
          .seed = round.key.seed,
          .lane = place.group};
}

void submit(Round& round, Round::Place place) {
  round.batch->add(submission_of(round, place));
  round.own.push_back(place);
}

std::vector<Round::Place> places_in(const std::vector<Group>& groups) {
  std::vector<Round::Place> places;
  for (size_t group = 0; group < groups.size(); ++group) {
    for (size_t index = 0; index < groups[group].samples.size(); ++index) places.push_back({group, index});
  }
  return places;
}

}  // namespace

SandboxInfo common_sandbox(const SandboxInfo& own, Collective& ranks) {
  const std::string way = cat(own.target, " under ", own.profile, " in ", own.precision);
  const std::vector<Json> all = ranks.gather({{"way", way}, {"hardware", own.hardware}});
  if (all.front()["way"] != way) {
    throw UserError("the worker of rank ", ranks.launch().rank, " scores on ", way,
                    ", but that of rank 0 on ", all.front()["way"].get<std::string>());
  }
  SandboxInfo common = own;
  common.hardware = all.front()["hardware"];
  return common;
}

Collector::Collector(const Config& config, const Coder& coder, std::vector<WorkerAddress> workers)
    : config_(config),
      coder_(coder),
      sampler_(coder.policy().decoder(), config.rollout, coder.reply_rules(config.rollout)),
      scorer_(config, std::move(workers)),
      scores_apart_(has_own_devices(config, scorer_.sandbox())),
      capacities_(capacities(scorer_.sandbox(), coder.ranks())),
      encoder_({config.data.prompts, common_sandbox(scorer_.sandbox(), coder.ranks())}, coder.tokenizer(),
               config.rollout.max_prompt_tokens) {}

Round Collector::sample(std::vector<EncodedPrompt> prompts, size_t replies, const Random& random,
                        RoundKey key) {
  Round round{.key = std::move(key), .batch = std::make_unique<ScoreBatch>(scorer_)};
  std::vector<Load> loads;
  for (EncodedPrompt& prompt : prompts) {
    loads.insert(loads.end(), replies,
                 {round.groups.size(), std::ssize(prompt.tokens), config_.rollout.max_reply_tokens});
    round.groups.push_back({std::move(prompt), std::vector<Sample>(replies)});
  }
  const Launch& launch = coder_.ranks().launch();
  const Launch& replica = coder_.replicas().launch();
  const Share share = balance(loads, replica.size)[replica.rank];
  const std::vector<Round::Place> places = places_in(round.groups);
  std::vector<Request> requests;
  for (size_t i = share.first; i < share.end; ++i) {
    const EncodedPrompt& asked = round.groups[places[i].group].asked;
    requests.push_back({asked.tokens, random.fork(places[i].group).fork(places[i].index)});
    if ((i == share.first || places[i].index == 0) && sampler_.drafts() && !asked.earlier_programs.empty())
      requests.back().earlier = coder_.tokenizer().encode(asked.earlier_programs);
  }

  const ShardPlace& shard = coder_.rank().shard;
  const auto ended = [&](size_t request, const Rollout& rollout) {
    const Round::Place place = places[share.first + request];
    // All shards write the same replies, and one of them looks after each group.
    if (static_cast<int64_t>(place.group - places[share.first].group) % shard.count != shard.index) return;
    Sample& sample = round.at(place);
    describe(sample, rollout);
    sample.rollout = rollout;
    scores_apart_ ? submit(round, place) : round.batch->build(submission_of(round, place));
  };
  const Stopwatch watch;
  with_lease(coder_.device(), [&] {
    const log::Progress progress("sampling");
    const auto stepped = [&](std::span<const ReplyWriter> writers) {
      progress.show([&] { return describe_sampling(writers, watch.seconds()) + whose(launch); });
    };
    DecodeCounts counts;
    sampler_.sample(coder_.policy().weights(), requests, ended, stepped, &counts);
    if (shard.index == 0)
      std::tie(round.drafted, round.accepted) = std::pair(counts.drafted, counts.accepted);
  });
  if (launch.size > 1) share_replies(round, watch.seconds());
  if (!scores_apart_) deal_programs(round);  // Timing starts once no rank samples.
  return round;
}

Round Collector::resume(std::vector<Group> groups, RoundKey key) {
  Round round{
      .key = std::move(key), .groups = std::move(groups), .batch = std::make_unique<ScoreBatch>(scorer_)};
  for (const Round::Place place : places_in(round.groups))
    describe(round.at(place), round.at(place).rollout.value());
  deal_programs(round);
  return round;
}

void Collector::describe(Sample& sample, const Rollout& rollout) const {
  sample.reply = coder_.text_of(rollout);
  sample.program = extract_program(sample.reply);
  sample.tokens = std::ssize(rollout.sequence.reply);
  sample.cut_off = rollout.cut_off;
}

void Collector::share_replies(Round& round, double own_seconds) const {
  Collective& ranks = coder_.ranks();
  const Stopwatch watch;
  // An evaluation may sample for hours, and a rank with longer replies is not hung.
  ranks.set_timeout(config_.run.timeout_s + kSlowerRank * own_seconds);
  ranks.barrier();
  ranks.set_timeout(config_.run.timeout_s);
  const Json own{{"idle", watch.seconds()},
                 {"drafted", std::exchange(round.drafted, 0)},
                 {"accepted", std::exchange(round.accepted, 0)}};
  for (const Json& theirs : ranks.gather(own)) {
    round.sample_idle += theirs["idle"].get<double>() / ranks.launch().size;
    round.drafted += theirs["drafted"].get<int64_t>();
    round.accepted += theirs["accepted"].get<int64_t>();
  }
  with_lease(coder_.device(), [&] {
    exchange_replies(round.groups, coder_.policy().decoder().architecture().route_width(),
                     [&](const at::Tensor& term) {
                       const at::Tensor all = term.to(coder_.device());
                       ranks.all_reduce(all);
                       return all.cpu();
                     });
  });
}

/// Distinct programs go to the ranks in runs, so that few workers need a task's reference.
void Collector::deal_programs(Round& round) const {
  const std::vector<Round::Place> places = places_in(round.groups);
  std::map<std::string, size_t> distinct;
  std::vector<std::optional<size_t>> numbers(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    if (const auto& program = round.at(places[i]).program) {
      const std::string key = digest({round.groups[places[i].group].asked.prompt.task.source, *program});
      numbers[i] = distinct.try_emplace(key, distinct.size()).first->second;
    }
  }
  const std::vector<int> owners = deal(distinct.size(), capacities_);
  for (size_t i = 0; i < places.size(); ++i) {
    if ((numbers[i] ? owners[*numbers[i]] : 0) == coder_.ranks().launch().rank) submit(round, places[i]);
  }
}

/// Ranks that still wait meet the others now and then, so that nobody's collective times out.
double Collector::await_verdicts(ScoreBatch& batch) const {
  const double between_meetings = config_.run.timeout_s / kMeetingsInATimeout;
  const Stopwatch watch;
  for (std::optional<Stopwatch> idle;;) {
    const double left =
        config_.reward.deadline_s - std::min(watch.seconds(), batch.seconds_without_verdict());
    if (left <= 0) batch.give_up();
    if (!idle && wait_and_show(batch, left > 0 ? std::min(left, between_meetings) : between_meetings,
                               coder_.ranks().launch()))
      idle.emplace();
    if (std::ranges::count(coder_.ranks().gather_bytes(idle ? "done" : ""), "") == 0)
      return idle.value().seconds();
  }
}

void Collector::score(Round& round) const {
  const double idle = await_verdicts(*round.batch);
  Json rows = Json::array();
  round.batch->finish([&](const Verdict& verdict) {
    const Round::Place place = round.own[rows.size()];
    rows.push_back({{"group", place.group}, {"index", place.index}, {"verdict", verdict}});
  });

  Collective& ranks = coder_.ranks();
  for (const Json& theirs :
       ranks.gather({{"idle", idle}, {"seconds", round.batch->seconds()}, {"rows", rows}})) {
    round.score_idle += theirs["idle"].get<double>() / ranks.launch().size;
    round.reward_seconds = std::max(round.reward_seconds, theirs["seconds"].get<double>());
    for (const Json& row : theirs["rows"]) {
      Sample& sample = round.at({row["group"], row["index"]});
      sample.verdict = row["verdict"].get<Verdict>();
      mask_cut_off(sample, config_.rollout.cut_off);
    }
  }
  for (Group& group : round.groups) unify_verdicts(group);
  if (scorer_.has_terms()) add_terms(round);
}

void Collector::add_terms(Round& round) const {
  Collective& ranks = coder_.ranks();
  const std::vector<Round::Place> places = places_in(round.groups);
  const size_t size = ranks.launch().size;
  Json own = Json::array();
  for (size_t i = ranks.launch().rank; i < places.size(); i += size) {
    Sample& sample = round.at(places[i]);
    Submission submission = submission_of(round, places[i]);
    submission.reply = sample.reply;
    scorer_.add_terms(submission, sample.verdict);
    own.push_back(sample.verdict);
  }
  const std::vector<Json> all = ranks.gather(own);
  for (size_t i = 0; i < places.size(); ++i) all[i % size][i / size].get_to(round.at(places[i]).verdict);
}

}  // namespace stitch
