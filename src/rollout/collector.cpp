#include "rollout/collector.h"

#include "common/text.h"
#include "model/device.h"
#include "tasks/extract.h"

namespace stitch {

std::pair<size_t, size_t> share_of(size_t count, const Launch& launch) {
  return {count * launch.rank / launch.size, count * (launch.rank + 1) / launch.size};
}

Collector::Collector(const Config& config, const Coder& coder, std::vector<WorkerAddress> workers)
    : coder_(coder),
      options_(config.rollout),
      sampler_(coder.policy().decoder(), config.rollout, coder.reply_rules(config.rollout)),
      scorer_(config, std::move(workers)),
      encoder_({config.data.prompts, scorer_.sandbox()}, coder.tokenizer(),
               config.rollout.max_prompt_tokens) {}

std::vector<Group> Collector::sample(std::vector<EncodedPrompt> prompts, size_t block,
                                     const Random& random) const {
  const size_t replies = options_.replies;
  std::vector<Group> groups;
  groups.reserve(prompts.size());
  for (EncodedPrompt& prompt : prompts) groups.push_back({std::move(prompt), std::vector<Sample>(replies)});

  std::vector<Request> requests;
  std::vector<Sample*> own;
  for (size_t start = 0; start < groups.size(); start += block) {
    const auto [first, end] =
        share_of(std::min(block, groups.size() - start) * replies, coder_.ranks().launch());
    for (size_t i = first; i < end; ++i) {
      const size_t index = start + i / replies;
      requests.push_back({groups[index].asked.tokens, random.fork(index).fork(i % replies)});
      own.push_back(&groups[index].samples[i % replies]);
    }
  }
  std::vector<Rollout> rollouts = sampler_.sample(coder_.policy().snapshot(), requests);
  for (size_t i = 0; i < own.size(); ++i) describe(*own[i], std::move(rollouts[i]));

  // A GPU may serve a rank and the worker. Nothing is timed on it until every rank has let go of it.
  release_memory(coder_.device());
  coder_.ranks().barrier();
  return groups;
}

void Collector::describe(Sample& sample, Rollout rollout) const {
  const auto& [prompt, reply] = rollout.sequence;
  const auto& thinking = sampler_.rules().thinking;
  sample.reply = cat(thinking && thinking->is_open_after(prompt) ? "<think>\n" : "",
                     coder_.tokenizer().decode({reply.begin(), reply.end() - (rollout.cut_off ? 0 : 1)}));
  sample.program = extract_program(sample.reply);
  sample.tokens = std::ssize(reply);
  sample.cut_off = rollout.cut_off;
  sample.rollout = std::move(rollout);
}

void Collector::score(std::vector<Group>& groups, const std::string& label, uint64_t seed) {
  std::vector<Submission> submissions;
  Json own = Json::array();
  for (size_t index = 0; index < groups.size(); ++index) {
    for (size_t place = 0; place < groups[index].samples.size(); ++place) {
      const Sample& sample = groups[index].samples[place];
      if (!sample.rollout) continue;
      submissions.push_back({cat(label, "-", index, "-", place), groups[index].asked.prompt,
                             sample.program ? Program{{kEntryFile, *sample.program}} : Program{}, seed});
      own.push_back({{"group", index},
                     {"place", place},
                     {"reply", sample.reply},
                     {"program", or_null(sample.program)},
                     {"tokens", sample.tokens},
                     {"cut_off", sample.cut_off}});
    }
  }
  const std::vector<Verdict> verdicts = scorer_.score(submissions);
  for (size_t i = 0; i < verdicts.size(); ++i) own[i]["verdict"] = verdicts[i];

  for (const Json& theirs : coder_.ranks().gather(own)) {
    for (const Json& row : theirs) {
      Sample& sample = groups.at(row["group"]).samples.at(row["place"]);
      sample.reply = row["reply"];
      sample.program = optional_field<std::string>(row, "program");
      sample.tokens = row["tokens"];
      sample.cut_off = row["cut_off"];
      sample.verdict = row["verdict"].get<Verdict>();
      if (options_.cut_off == CutOffRule::mask && sample.cut_off && !sample.program)
        sample.verdict.reward.reset();
    }
  }
  for (Group& group : groups) unify_verdicts(group);
}

}  // namespace stitch
