#include "reward/judges/model_judge.h"

#include "common/chat/http_chat_model.h"
#include "common/error.h"
#include "common/hash.h"
#include "common/secrets.h"
#include "tasks/program_text.h"
#include "tasks/python_source.h"

namespace stitch {
namespace {

constexpr size_t kMaxReasonBytes = 2000;
constexpr int64_t kCacheBytes = 256 << 20;

Json answer_schema(const Rubric& rubric) {
  Json scores = Json::object();
  for (const Dimension& dimension : rubric) {
    scores[dimension.name] = {{"type", "integer"}, {"enum", {1, 2, 3, 4, 5}}};
  }
  return object_schema({{"reason", {{"type", "string"}}}, {"scores", object_schema(scores)}});
}

std::string describe(const Rubric& rubric) {
  std::vector<std::string> sections;
  for (const Dimension& dimension : rubric)
    sections.push_back(cat("## ", dimension.name, "\n", dimension.text));
  return join(sections, "\n\n");
}

Program uncommented(Program program) {
  for (auto& [name, text] : program) {
    text = name.ends_with(".py") ? without_comments(text) : native_without_comments(text);
  }
  return program;
}

/// All of a case but what the run measured. Comments are left out, since nothing in them ran.
Json case_of(const Prompt& prompt, Program program) {
  Json earlier;
  if (prompt.earlier) {
    earlier = {{"program", text_of(uncommented(files_in(prompt.earlier->program)))},
               {"feedback", prompt.earlier->feedback},
               {"speedup", or_null(prompt.earlier->speedup)}};
  }
  return {{"skill", to_string(prompt.skill)},
          {"subtask", prompt.subtask.empty() ? Json() : Json(prompt.subtask)},
          {"reference", prompt.task.source},
          {"earlier", earlier},
          {"program", uncommented(std::move(program))}};
}

/// One JSON object, so that no text of the candidate's can pass for ours.
std::string quoted_case(Json facts, const Verdict& run) {
  facts.update({{"speedup", or_null(run.speedup)}, {"evidence", run.evidence}});
  const std::string data = dump(facts, 1);
  // Servers turn text such as <|im_end|> into the token that ends a message.
  std::string escaped;
  for (size_t i = 0; i < data.size(); ++i) {
    escaped +=
        data[i] == '<' && data[i + 1] == '|' ? std::string_view("\\u003c") : std::string_view(&data[i], 1);
  }
  return escaped;
}

/// Servers that ignore the schema let reasoning and a code fence through.
Json object_in(std::string_view reply) {
  if (Json whole = parse_json(reply); whole.is_object()) return whole;
  const std::string answer = split_reply(reply).answer;
  reply = answer;
  const size_t first = reply.find('{');
  if (first == std::string_view::npos) return {};
  return parse_json(reply.substr(first, reply.rfind('}') + 1 - first));
}

}  // namespace

Judgement parse_judgement(const std::string& reply, const Rubric& rubric) {
  const Json answer = object_in(reply);
  if (!answer.is_object()) throw Error("the answer is not one JSON object");
  const Json scores = answer.value("scores", Json());
  const Json reason = answer.value("reason", Json(""));
  if (!scores.is_object()) throw Error("the answer has no object \"scores\"");
  if (!reason.is_string()) throw Error("the answer's \"reason\" is not text");
  Judgement judgement{.reason = std::string(head(reason.get<std::string>(), kMaxReasonBytes))};
  for (const Dimension& dimension : rubric) {
    const Json score = scores.value(dimension.name, Json());
    if (!score.is_number_integer() || score < kWorstScore || score > kBestScore) {
      throw Error("the score for ", dimension.name, " must be a whole number from ", kWorstScore, " to ",
                  kBestScore, ", found ", head(dump(score), 40));
    }
    judgement.scores[dimension.name] = score;
  }
  if (scores.size() != rubric.size())
    throw Error("the answer scores a dimension that the rubric does not have");
  return judgement;
}

ModelJudge::ModelJudge(std::unique_ptr<ChatModel> model, Rubric rubric, const Config& config)
    : model_(std::move(model)),
      rubric_(std::move(rubric)),
      options_(config.reward.judge),
      schema_(answer_schema(rubric_)),
      instructions_(Template(prompt_file(config.data.prompts, "judge.md"), {"dimensions", "schema"})
                        .fill({{"dimensions", describe(rubric_)}, {"schema", dump(schema_)}})) {
  if (options_.cache)
    answers_ = std::make_unique<BuildCache>(cache_folder(config.sandbox) / "judge-v1", kCacheBytes);
}

Judgement ModelJudge::assess(const Prompt& prompt, const Program& program, const Verdict& run,
                             const std::stop_token& stop) const {
  const Json facts = case_of(prompt, program);
  // Timings differ in every run, so they are no part of the key.
  const std::string key = digest({public_url(options_.endpoint), options_.model,
                                  dump(or_null(options_.temperature)), dump(options_.request), instructions_,
                                  dump(facts), dump(or_null(run.evidence.replaced_operators))});
  if (!answers_) return ask(quoted_case(facts, run), stop);
  const KeyLocks::Guard guard(asking_, key);
  if (const auto kept = answers_->find(key)) return parse_judgement(kept->content, rubric_);
  Judgement judgement = ask(quoted_case(facts, run), stop);
  answers_->put(key,
                {.ok = true, .content = dump({{"reason", judgement.reason}, {"scores", judgement.scores}})});
  return judgement;
}

Judgement ModelJudge::ask(const std::string& question, const std::stop_token& stop) const {
  Chat chat{{"system", instructions_}, {"user", question}};
  for (int64_t retry = 0;; ++retry) {
    const std::string reply = model_->complete(chat, schema_, stop).reply.answer;
    try {
      return parse_judgement(reply, rubric_);
    } catch (const Error& fault) {
      if (retry == std::min<int64_t>(options_.retries, kFewRetries)) throw;
      // At temperature 0 the same question would get the same answer.
      chat.resize(2);
      chat.push_back({"assistant", std::string(head(reply, kMaxReasonBytes))});
      chat.push_back({"user", cat("Invalid: ", fault.what(), ". Answer again, following the schema.")});
    }
  }
}

}  // namespace stitch
