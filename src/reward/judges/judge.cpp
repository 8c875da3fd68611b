#include "reward/judges/judge.h"

#include "common/chat/http_chat_model.h"
#include "common/error.h"
#include "common/log.h"
#include "common/resources.h"
#include "reward/judges/builtin_judge.h"
#include "reward/judges/model_judge.h"

namespace stitch {

std::string judge_name(const JudgeOptions& options) {
  return options.endpoint.empty() ? kBuiltinJudge : "model:" + options.model;
}

void record_judgement(const Judge& judge, const Rubric& rubric, const Prompt& prompt, const Program& program,
                      Verdict& verdict, const std::stop_token& stop) {
  verdict.rubric.clear();
  verdict.evidence.judge_reason = verdict.evidence.judge_error = std::nullopt;
  verdict.evidence.rubric_texts.reset();
  try {
    Judgement judgement = judge.assess(prompt, program, verdict, stop);
    verdict.rubric = std::move(judgement.scores);
    if (!judgement.reason.empty()) verdict.evidence.judge_reason = judgement.reason;
  } catch (const std::exception& error) {
    verdict.evidence.judge_error = error.what();
  }
  verdict.judge = judge.name();
  if (verdict.judge != kBuiltinJudge) verdict.evidence.rubric_texts = text_digests(rubric);
}

std::unique_ptr<Judge> make_judge(const Config& config, const Rubric& rubric) {
  const JudgeOptions& options = config.reward.judge;
  if (options.endpoint.empty()) {
    if (!options.model.empty()) options.section.reject("model", "needs reward.judge.endpoint too");
    auto judge = std::make_unique<BuiltinJudge>(rubric);
    const auto usual = text_digests(load_rubric(""));
    for (const auto& [name, text] : text_digests(rubric)) {
      if (usual.at(name) != text)
        log::warning("the built-in judge does not read the text of ", name,
                     "; only a model at reward.judge.endpoint does");
    }
    return judge;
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
                   .retries = static_cast<int>(options.retries),
                   .max_tokens = options.max_tokens,
                   .fields = nested(options.request)});
  if (const auto fault = model->probe()) {
    throw UserError("cannot reach the judge ", options.model, " at ", options.endpoint, ": ", *fault,
                    ". Check reward.judge.endpoint, reward.judge.model and STITCH_JUDGE_API_KEY.");
  }
  return std::make_unique<ModelJudge>(std::move(model), rubric, config);
}

}  // namespace stitch
