#include "reward/judge.h"

#include "common/error.h"
#include "common/http_chat_model.h"
#include "common/resources.h"
#include "reward/builtin_judge.h"
#include "reward/model_judge.h"

namespace stitch {

std::unique_ptr<Judge> make_judge(const Config& config, const Rubric& rubric) {
  const JudgeOptions& options = config.reward.judge;
  if (options.endpoint.empty()) {
    if (!options.model.empty()) options.section.reject("model", "needs reward.judge.endpoint too");
    return std::make_unique<BuiltinJudge>(rubric);
  }
  if (!is_http_url(options.endpoint)) {
    options.section.reject("endpoint", "expected a URL such as http://localhost:8000/v1");
  }
  if (options.model.empty()) options.section.reject("endpoint", "needs reward.judge.model too");

  auto model = std::make_unique<HttpChatModel>(
      ChatEndpoint{.url = options.endpoint,
                   .model = options.model,
                   .api_key = std::string(trim(environment("STITCH_JUDGE_API_KEY").value_or(""))),
                   .temperature = options.temperature,
                   .timeout_s = options.timeout_s,
                   .retries = static_cast<int>(options.retries)});
  if (const auto fault = model->probe()) {
    throw UserError("cannot reach the judge ", options.model, " at ", options.endpoint, ": ", *fault,
                    ". Check reward.judge.endpoint, reward.judge.model and STITCH_JUDGE_API_KEY.");
  }
  return std::make_unique<ModelJudge>(std::move(model), rubric, config);
}

}  // namespace stitch
