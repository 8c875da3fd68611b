#include "trainer/sft.h"

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "distributed/balance.h"
#include "model/device.h"
#include "model/logprobs.h"
#include "model/micro_batches.h"
#include "reward/service/worker_pool.h"
#include "rollout/collector.h"
#include "rollout/node_workers.h"
#include "tasks/dataset.h"
#include "trainer/agreement.h"
#include "trainer/run.h"

namespace stitch {
namespace {

constexpr int64_t kProgressLines = 20;

struct Example {
  Prompt prompt;
  Reply reply;
};

Reply reply_in(const JsonRow& row) {
  const std::string text = row.text("reply");
  Reply reply = split_reply(text);
  for (const char* field : {"reasoning", "reasoning_content"}) {
    if (reply.reasoning.empty()) reply.reasoning = row.text_or(field, "");
  }
  if (reply.answer.empty() && !reply.reasoning.empty())
    throw UserError(row.where,
                    ": the reply has reasoning but no answer, as when it was cut off; remove the row");
  return reply;
}

std::string digest_of(const std::vector<Example>& examples) {
  std::string all;
  for (const auto& [prompt, reply] : examples)
    all += digest({dump(sample_row(prompt)), reply.reasoning, reply.answer});
  return digest({all});
}

std::vector<Example> read_examples(const Config& config) {
  if (config.sft.data.empty()) config.sft.section.reject("data", "name at least one JSON Lines file");
  const Dataset dataset = load_dataset(config.data, config.run.seed);
  std::vector<Example> examples;
  size_t held_out = 0;
  for (const std::string& file : config.sft.data) {
    for (const JsonRow& row : read_rows(file, config.data.columns, RowKind::sample)) {
      Example example{parse_sample(row), reply_in(row)};
      if (example.prompt.task.held_out || dataset.is_held_out(example.prompt.task)) {
        ++held_out;
      } else {
        examples.push_back(std::move(example));
      }
    }
  }
  log::info("sft.data: ", examples.size(), " examples; dropped ", held_out, " about held-out tasks");
  if (examples.empty()) config.sft.section.reject("data", "holds no example to train on");
  return examples;
}

std::vector<Sequence> tokenise(const std::vector<Example>& examples, const Config& config, const Coder& coder,
                               const PromptEncoder& encoder) {
  const Tokenizer& tokenizer = coder.tokenizer();
  const int64_t max_reply_tokens = coder.reply_rules(config.rollout).max_tokens;
  std::vector<Sequence> sequences;
  for (const Example& example : examples) {
    auto prompt = encoder.encode(example.prompt);
    Tokens reply = tokenizer.encode_reply(example.reply);
    if (prompt && std::ssize(reply) <= max_reply_tokens)
      sequences.push_back({std::move(prompt->tokens), std::move(reply)});
  }
  const std::string limits = "rollout.max_prompt_tokens or rollout.max_reply_tokens";
  if (sequences.empty()) config.sft.section.reject("data", "every example is longer than " + limits);
  if (sequences.size() < examples.size()) {
    log::warning("skipped ", examples.size() - sequences.size(), " examples that are longer than ", limits);
  }
  return sequences;
}

class Sft : public Method {
 public:
  Sft(const Config& config, Run& run, const std::vector<Example>& examples, const SandboxInfo& sandbox)
      : config_(config),
        run_(run),
        sequences_(tokenise(
            examples, config, run.coder(),
            {{config.data.prompts, sandbox}, run.coder().tokenizer(), config.rollout.max_prompt_tokens})),
        inputs_(fingerprints(config, digest_of(examples), run.coder().tokenizer(), sandbox,
                             [this, examples](const PromptEncoder& encoder) {
                               return tokenise(examples, config_, run_.coder(), encoder);
                             })) {}

  const Fingerprints& inputs() const override { return inputs_; }

  StepLog step(int64_t index) override {
    StepLog log{Json::object()};
    with_lease(run_.coder().device(), [&] { log = update(index); });
    return log;
  }

 private:
  /// The loss is the mean over the batch's reply tokens.
  StepLog update(int64_t index) {
    const Policy& policy = run_.coder().policy();
    Collective& ranks = run_.coder().replicas();
    const std::vector<Sequence> all = batch(index);
    int64_t tokens = 0;
    std::vector<Load> loads;
    for (const auto group : groups_in(all)) {
      const size_t number = loads.size();
      for (const auto& [prompt, reply, routes] : group) {
        tokens += std::ssize(reply);
        loads.push_back({number, std::ssize(prompt), std::ssize(reply)});
      }
    }

    const at::Tensor total = at::zeros({1}, policy.decoder().device());
    const auto loss = [&](int64_t /*first_token*/, const TokenScores& scores) {
      at::Tensor part = -scores.logprobs.sum() / tokens;
      total.add_(part.detach());
      return part;
    };
    const Share own = balance(loads, ranks.launch().size)[ranks.launch().rank];
    const LogprobSettings settings = logprob_settings(config_.train, 1, policy);
    backpropagate(Network(policy.decoder(), policy.weights()),
                  std::span(all).subspan(own.first, own.end - own.first), settings, loss,
                  [&](int64_t layer) { run_.optimiser().begin_all_reduce(layer, ranks); });
    const double norm = run_.optimiser().step(ranks);
    ranks.all_reduce(total);

    StepLog log{.metrics = {{"loss", total.item<double>()}, {"grad_norm", norm}, {"tokens", tokens}}};
    if ((index + 1) % std::clamp<int64_t>(config_.train.steps / kProgressLines, 1, 100) == 0) {
      log.progress = "loss " + show_metric(log.metrics["loss"], 4);
    }
    return log;
  }

  /// The next examples of an endless row of shuffled epochs, sorted so that equal prompts are neighbours.
  std::vector<Sequence> batch(int64_t index) const {
    const Random shuffler = Random(config_.run.seed).fork("examples");
    std::vector<Sequence> chosen;
    std::vector<size_t> order;
    for (size_t at = index * config_.sft.batch; std::ssize(chosen) < config_.sft.batch; ++at) {
      const size_t place = at % sequences_.size();
      if (order.empty() || place == 0)
        order = shuffler.fork(at / sequences_.size()).permutation(sequences_.size());
      chosen.push_back(sequences_[order[place]]);
    }
    std::ranges::stable_sort(chosen, {}, &Sequence::prompt);
    return chosen;
  }

  const Config& config_;
  Run& run_;
  std::vector<Sequence> sequences_;
  Fingerprints inputs_;
};

}  // namespace

void train_sft(const Config& config) {
  if (!config.run.from.empty())
    config.run.section.reject("from",
                              "is for stitch train; give sft its model as model.path or model.adapter");
  run_as_rank(config, [&](const Rank& rank, Heartbeats& heartbeats) {
    const std::vector<Example> examples = read_examples(config);
    // Nothing is scored here, but prompts name the worker's target and hardware, as they will in training.
    auto workers = std::make_unique<NodeWorkers>(config);
    Run run(config, "sft", rank, heartbeats);
    const SandboxInfo sandbox = common_sandbox(
        WorkerPool(workers->addresses(*rank.ranks), config.reward.worker_timeout_s).info(), *rank.ranks);
    workers.reset();
    for (const Example& example : examples) run.provenance().add(example.prompt.task);
    Sft sft(config, run, examples, sandbox);
    run.complete(sft);
  });
}

}  // namespace stitch
