#include "rollout/engine/sampler.h"

#include <c10/core/StreamGuard.h>

#include "model/device.h"
#include "rollout/engine/stepper.h"

namespace stitch {
namespace {

constexpr double kCpuCacheBytes = 8e9;
constexpr double kGpuReserveBytes = 1e9;  // Graphs, and what libraries allocate.
constexpr double kBytesPerLogit = 40;     // Where ATen sorts them.
constexpr double kMostForStates = 0.5;    // Of the cache.

/// A graph cannot use the memory of smaller ones before it. All sizes together take this many times the
/// largest's.
constexpr double kGrowingGraphs = 6;
constexpr int64_t kMostDraftRows = 256;
/// The rows whose arithmetic takes as long as reading the weights. On an H200 that is 780 TFLOP/s over 4.3
/// TB/s. In a mixture, further rows also read further experts.
constexpr double kFixedRows = 180;
constexpr double kFixedRowsOfMixture = 45;
constexpr double kFixedRowsOnCpu = 12;

/// Of a GPU. Recurrent layers get no drafts, since their state cannot be taken back.
DraftBudget draft_budget(const Architecture& model, const RolloutOptions& options, int64_t replies) {
  const int64_t tokens = model.recurrent_layers() > 0 ? 0 : options.draft_tokens;
  return {tokens, std::max(replies, std::min(replies * (1 + tokens), kMostDraftRows)),
          model.sparse_layers() > 0 ? kFixedRowsOfMixture : kFixedRows};
}

int64_t prompt_count(std::span<const ReplyWriter> writers) {
  int64_t count = 0;
  for (size_t i = 0; i < writers.size(); ++i) count += starts_group(writers, i) ? 1 : 0;
  return count;
}

/// Appends each reply's tokens up to its end, a token that should have been forced, or the first that differs
/// from its draft. Returns, for each, whether it left some.
std::vector<bool> accept(const Burst& burst, const std::vector<std::vector<Drawn>>& drawn,
                         std::span<ReplyWriter> writers, const Sampler::Listener& ended,
                         DecodeCounts& counts) {
  std::vector<bool> stopped(drawn.size());
  const size_t most = std::ranges::max_element(drawn, {}, &std::vector<Drawn>::size)->size();
  for (size_t place = 0; place < most; ++place) {
    for (size_t i = 0; i < drawn.size(); ++i) {
      if (place >= drawn[i].size()) continue;
      ReplyWriter& writer = writers[burst.replies[i]];
      const Drawn& next = drawn[i][place];
      stopped[i] = stopped[i] || writer.done() || writer.forced_token().has_value() != next.forced ||
                   (!burst.drafts.empty() && place > 0 && burst.drafts[i][place - 1] != writer.last_token());
      if (stopped[i]) continue;
      counts.accepted += !burst.drafts.empty() && place > 0 ? 1 : 0;
      writer.append(next.token, next.logprob, next.routes);
      if (writer.done() && ended) ended(burst.replies[i], writer.rollout());
    }
  }
  return stopped;
}

}  // namespace

Sampler::Sampler(const Decoder& decoder, RolloutOptions options, ReplyRules rules, int64_t burst_steps)
    : decoder_(decoder),
      options_(std::move(options)),
      rules_(std::move(rules)),
      burst_steps_(burst_steps > 0              ? burst_steps
                   : decoder.device().is_cuda() ? kBurstSteps
                                                : 1),
      stream_(capture_stream(decoder.device())) {}

bool Sampler::drafts() const { return draft_budget(decoder_.architecture(), options_, 1).most_tokens > 0; }

double Sampler::working_bytes(const Decoder& decoder, const RolloutOptions& options, int64_t tokens,
                              int64_t replies) {
  // The plain step copies one layer's recurrent states.
  const auto states =
      static_cast<double>(2 * replies * decoder.architecture().delta_net.state() * sizeof(float));
  const int64_t rows = draft_budget(decoder.architecture(), options, replies).most_rows;
  const double copies = rows > replies && !has_draw_kernel(options.top_k) ? kGrowingGraphs : 2;
  return kGpuReserveBytes + states + KvCache::filling_bytes(decoder, tokens) +
         copies * kBytesPerLogit * static_cast<double>(rows * decoder.shard().whole().vocabulary);
}

double Sampler::cache_bytes(std::span<const ReplyWriter> writers, int64_t rows) const {
  double bytes = options_.kv_cache_gb > 0 ? options_.kv_cache_gb * 1e9 : kCpuCacheBytes;
  if (options_.kv_cache_gb == 0 && decoder_.device().is_cuda()) {
    int64_t longest = 0;
    for (const ReplyWriter& writer : writers) {
      longest = std::max(longest, std::ssize(writer.rollout().sequence.prompt) + rules_.max_tokens);
    }
    release_memory(decoder_.device());  // The cache is one block.
    bytes = decoder_.shard().least(free_memory(decoder_.device())) -
            working_bytes(decoder_, options_, longest, rows);
  }
  return bytes;
}

std::vector<Rollout> Sampler::sample(const Weights& weights, const std::vector<Request>& requests,
                                     const Listener& ended,
                                     const std::function<void(std::span<const ReplyWriter>)>& stepped,
                                     DecodeCounts* counts) const {
  if (requests.empty()) return {};
  std::vector<ReplyWriter> writers;
  writers.reserve(requests.size());
  std::vector<Tokens> earlier;
  for (const Request& request : requests) {
    writers.emplace_back(request.prompt, request.random, rules_);
    earlier.push_back(request.earlier);
  }
  const DecodeCounts counted = complete(
      weights, writers, ended,
      [&] {
        if (stepped) stepped(writers);
      },
      earlier);

  if (counts != nullptr) *counts = counted;

  std::vector<Rollout> rollouts;
  rollouts.reserve(writers.size());
  for (const ReplyWriter& writer : writers) rollouts.push_back(writer.rollout());
  return rollouts;
}

DecodeCounts Sampler::complete(const Weights& weights, std::span<ReplyWriter> writers, const Listener& ended,
                               const std::function<void()>& stepped, std::span<const Tokens> earlier) const {
  synchronise(decoder_.device());  // Another stream has written the weights.
  DecodeCounts counts;
  {
    const c10::StreamGuard guard(stream_);
    counts = write(Network(decoder_, weights), writers, ended, stepped, earlier);
  }
  release_memory(decoder_.device());
  return counts;
}

DecodeCounts Sampler::write(const Network& network, std::span<ReplyWriter> writers, const Listener& ended,
                            const std::function<void()>& stepped, std::span<const Tokens> earlier) const {
  int64_t rows = std::min(options_.max_batch, std::ssize(writers));
  const double bytes = cache_bytes(writers, rows);
  const int64_t prompts = prompt_count(writers);
  const auto state_bytes = [&] {
    return KvCache::state_bytes(decoder_) * static_cast<double>(Scheduler::states_for(rows, prompts));
  };
  while (rows > 1 && state_bytes() > kMostForStates * std::max(bytes, 0.0)) --rows;
  const double pages = (bytes - state_bytes()) / std::max(KvCache::page_bytes(decoder_), 1.0);
  Scheduler scheduler(writers, rows,
                      static_cast<int64_t>(std::clamp(pages, 0.0, 1.0 * INT32_MAX / kPageTokens)),
                      decoder_.architecture().recurrent_layers() > 0);
  DraftBudget budget = draft_budget(decoder_.architecture(), options_, rows);
  if (decoder_.device().is_cpu() && burst_steps_ == 1) budget.fixed_rows = kFixedRowsOnCpu;
  Drafter drafter(writers, earlier, budget);
  Stepper stepper(network, {options_.temperature, options_.top_k, options_.top_p}, budget.most_rows,
                  scheduler.pages(), scheduler.states());
  DecodeCounts counts;
  for (Burst burst; (burst = scheduler.next(std::max(burst_steps_, 1 + budget.most_tokens))).steps > 0;) {
    burst.steps = std::min(burst.steps, burst_steps_);
    if (auto drafts = drafter.propose(burst.replies); !drafts.empty())
      burst.verify(std::move(drafts), writers);
    const auto drawn = stepper.run(burst, writers, [&] { drafter.learn(burst.replies); });
    counts.steps += burst.steps;
    for (const size_t reply : burst.replies)
      counts.reply_steps += std::min(burst.steps, writers[reply].tokens_left());
    for (const Tokens& draft : burst.drafts) counts.drafted += std::ssize(draft);
    const std::vector<bool> stopped = accept(burst, drawn, writers, ended, counts);
    for (size_t i = 0; i < stopped.size(); ++i) {
      if (stopped[i]) scheduler.take_back(burst.replies[i]);
    }
    if (stepped) stepped();
  }
  return counts;
}

}  // namespace stitch
