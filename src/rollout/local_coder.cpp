#include "rollout/local_coder.h"

#include <c10/core/DeviceGuard.h>

#include <future>

#include "model/device.h"
#include "rollout/coder.h"
#include "rollout/engine/sampler.h"
#include "rollout/prompt_encoder.h"

namespace stitch {
namespace {

class LocalCoder {
 public:
  LocalCoder(const Config& config, const SandboxInfo& sandbox)
      : coder_(config, alone(config)),
        sampler_(coder_.policy().decoder(), config.rollout, coder_.reply_rules(config.rollout)),
        encoder_({config.data.prompts, sandbox}, coder_.tokenizer(), config.rollout.max_prompt_tokens),
        random_(Random(config.run.seed).fork("solve")) {}

  void write_all(const std::vector<Order>& orders, const TakeReply& take) const {
    std::vector<Request> requests;
    std::vector<size_t> indices;
    for (size_t index = 0; index < orders.size(); ++index) {
      const Order& order = orders[index];
      if (auto encoded = encoder_.encode(*order.prompt)) {
        requests.push_back(
            {std::move(encoded->tokens), random_.fork(order.prompt->task.id).fork(order.number)});
        indices.push_back(index);
      } else {
        take(index, std::nullopt);
      }
    }
    if (requests.empty()) return;
    const c10::DeviceGuard device(coder_.device());
    const auto ended = [&](size_t request, const Rollout& rollout) {
      const int64_t tokens = std::ssize(rollout.sequence.prompt) + std::ssize(rollout.sequence.reply);
      take(indices[request], Completion{split_reply(coder_.text_of(rollout)), tokens, rollout.cut_off});
    };
    with_lease(coder_.device(), [&] { sampler_.sample(coder_.policy().weights(), requests, ended); });
  }

  /// Whoever gets the model next answers all that are waiting.
  Completion write(const Order& order) {
    std::unique_lock queue(waiting_mutex_);
    orders_.push_back(order);
    std::future<std::optional<Completion>> answer = promises_.emplace_back().get_future();
    queue.unlock();

    const std::lock_guard model(model_mutex_);
    if (answer.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      queue.lock();
      const std::vector<Order> orders = std::exchange(orders_, {});
      auto promises = std::exchange(promises_, {});
      queue.unlock();
      write_all(orders, [&](size_t index, const auto& reply) { promises[index].set_value(reply); });
    }
    if (auto reply = answer.get()) return *reply;
    throw ChatRefused("the prompt exceeds rollout.max_prompt_tokens");
  }

 private:
  Coder coder_;
  Sampler sampler_;
  PromptEncoder encoder_;
  Random random_;
  std::mutex model_mutex_;
  std::mutex waiting_mutex_;
  std::vector<Order> orders_;
  std::vector<std::promise<std::optional<Completion>>> promises_;
};

}  // namespace

WriteProgram load_local_coder(const Config& config, const SandboxInfo& sandbox) {
  return [coder = std::make_shared<LocalCoder>(config, sandbox)](const Prompt& prompt, int64_t round) {
    return coder->write({&prompt, round});
  };
}

void write_locally(const Config& config, const SandboxInfo& sandbox, const std::vector<Order>& orders,
                   const TakeReply& take) {
  LocalCoder(config, sandbox).write_all(orders, take);
}

}  // namespace stitch
