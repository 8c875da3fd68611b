#include "agents/roles.h"

#include <regex>

#include "agents/profile.h"
#include "common/chat/http_chat_model.h"
#include "common/log.h"
#include "common/resources.h"
#include "tasks/extract.h"

namespace stitch {
namespace {

constexpr size_t kMostSubtasks = 8;
constexpr size_t kSubtaskBytes = 1500;
constexpr size_t kAdviceBytes = 1500;
constexpr size_t kHistoryBytes = 400;  // Of each round.
constexpr size_t kHistoryRounds = 6;
constexpr size_t kBytesPerToken = 4;

/// Null if the role names no model.
std::shared_ptr<ChatModel> connect(const AgentsOptions& agents, const RoleOptions& role,
                                   Json fields = Json::object()) {
  if (role.model.empty()) {
    if (!role.endpoint.empty()) role.section.reject("endpoint", "needs the role's model too");
    return nullptr;
  }
  const std::string& url = role.endpoint.empty() ? agents.endpoint : role.endpoint;
  if (!is_http_url(url)) {
    (role.endpoint.empty() ? agents.section : role.section)
        .reject("endpoint", "expected a URL such as http://localhost:8000/v1");
  }
  fields.merge_patch(nested(role.request));
  ChatEndpoint endpoint{.url = url,
                        .model = role.model,
                        .api_key = std::string(trim(environment("STITCH_AGENTS_API_KEY").value_or(""))),
                        .temperature = role.temperature,
                        .timeout_s = agents.timeout_s,
                        .retries = static_cast<int>(agents.retries),
                        .max_tokens = role.max_tokens,
                        .fields = std::move(fields)};
  auto model = std::make_shared<HttpChatModel>(std::move(endpoint));
  if (const auto fault = model->probe(/*with_schema=*/false)) {
    role.section.reject("model", cat("cannot reach ", role.model, " at ", url, ": ", *fault,
                                     ". Check the endpoint and STITCH_AGENTS_API_KEY."));
  }
  return model;
}

Completion ask(const ChatModel& model, const Chat& chat) {
  Completion answer = model.complete(chat, Json(), {});
  // The budget must hold where a server does not count.
  if (answer.tokens <= 0)
    answer.tokens =
        static_cast<int64_t>((chat.back().content.size() + answer.reply.text().size()) / kBytesPerToken);
  return answer;
}

/// The loop goes on without an answer that is refused.
Completion unless_refused(const std::string& who, const std::function<Completion()>& answer) {
  try {
    return answer();
  } catch (const ChatRefused& refusal) {
    log::warning(who, " gave no answer: ", refusal.what());
    return {};
  }
}

std::string history_of(const Trajectory& trajectory, const std::string& reason) {
  const std::vector<const Turn*> turns = trajectory.turns();
  if (turns.empty()) return "Nothing has been tried yet.";
  std::string text = cat("The last plan is given up after ", reason, ". The latest rounds:\n");
  for (size_t i = turns.size() - std::min(turns.size(), kHistoryRounds); i < turns.size(); ++i) {
    const Turn& turn = *turns[i];
    text +=
        cat("\nRound ", i + 1, ", on \"",
            turn.prompt.subtask.empty() ? "the whole program" : head(turn.prompt.subtask, kHistoryBytes),
            "\": ", to_string(turn.verdict.status), ". ", head(turn.verdict.feedback, kHistoryBytes), "\n");
  }
  if (const auto passed = trajectory.passed(); !passed.empty()) {
    text += cat("\nThe new plan starts from the best program so far:\n\n```python\n",
                passed.front()->program.value(), "```\n\n", program_profile(passed.front()->verdict));
  }
  return text;
}

}  // namespace

void require_coder(const Config& config) {
  const RoleOptions& coder = config.agents.coder;
  if (coder.model.empty() && config.model.path.empty() && config.model.shape.empty()) {
    coder.section.reject("model", "name the Coder: this with agents.endpoint, or a checkpoint in model.path");
  }
}

WriteProgram served_coder(const Config& config, const SandboxInfo& sandbox) {
  Json fields = Json::object();
  if (!config.model.chat_template_args.empty())
    fields["chat_template_kwargs"] = nested(config.model.chat_template_args);
  const auto model = connect(config.agents, config.agents.coder, fields);
  if (!model) return nullptr;
  fields.merge_patch(nested(config.agents.coder.request));
  const bool may_reason = fields.value("/chat_template_kwargs/enable_thinking"_json_pointer, Json()) != false;
  return [model, may_reason, templates = PromptTemplates(config.data.prompts, sandbox)](const Prompt& prompt,
                                                                                        int64_t /*round*/) {
    Completion completion = ask(*model, templates.render(prompt));
    // Where the template opens the reasoning and the server does not part it, nothing marks an unfinished
    // one.
    if (Reply& reply = completion.reply; completion.cut_off && may_reason && reply.reasoning.empty())
      std::swap(reply.answer, reply.reasoning);
    return completion;
  };
}

std::vector<std::string> subtasks_in(const Completion& answer) {
  static const std::regex kItem(
      R"(^( {0,8})(?:#{1,6} *)?\*{0,2}(?:(?:subtask|step) *)?[0-9]{1,2}(?:[.):]\*{0,2})(?: +|$))",
      std::regex::icase);
  constexpr size_t kMarkBytes = 40;
  const std::string_view text = trim(answer.reply.answer);
  std::vector<std::string> items;
  std::optional<int64_t> indent;
  bool in_code = false;
  bool in_item = false;
  bool after_gap = false;
  for (const std::string& raw : split(text, '\n')) {
    const std::string line = raw.substr(0, raw.find_last_not_of(" \r") + 1);
    const std::string start = line.substr(0, kMarkBytes);
    std::smatch mark;
    if (!in_code && std::regex_search(start, mark, kItem) &&
        mark.length(1) <= indent.value_or(mark.length(1))) {
      indent = mark.length(1);
      items.push_back(line.substr(mark.length()));
      in_item = true;
    } else {
      // A closing remark stands apart, and is neither indented nor a bullet.
      const bool is_heading_only = in_item && items.back().find_first_of(".\n") >= trim(items.back()).size();
      if (after_gap && !in_code && !is_heading_only && !line.empty() &&
          std::isalpha(static_cast<unsigned char>(line[0])) != 0)
        in_item = false;
      if (in_item) items.back() += "\n" + line;
    }
    if (trim(line).starts_with("```")) in_code = !in_code;
    after_gap = line.empty();
  }
  if (answer.cut_off && in_item && items.size() > 1) items.pop_back();
  if (items.empty()) items.emplace_back(text);

  std::vector<std::string> subtasks;
  for (const std::string& item : items) {
    const std::string subtask(head(trim(item), kSubtaskBytes));
    if (!subtask.empty() && subtasks.size() < kMostSubtasks && std::ranges::count(subtasks, subtask) == 0)
      subtasks.push_back(subtask);
  }
  if (subtasks.empty()) subtasks.emplace_back();
  return subtasks;
}

Roles::Roles(const Config& config, const SandboxInfo& sandbox,
             const std::function<WriteProgram()>& local_coder)
    : hardware_(sandbox.hardware),
      templates_(config.data.prompts, sandbox),
      plan_(prompt_file(config.data.prompts, "plan.md"),
            {"hardware", "rules", "reference", "profile", "history", "notes"}),
      verify_(
          prompt_file(config.data.prompts, "verify.md"),
          {"hardware", "rules", "reference", "subtask", "program", "status", "feedback", "profile", "notes"}),
      notes_(sandbox.target, config.agents.notes),
      planner_(connect(config.agents, config.agents.planner)),
      verifier_(connect(config.agents, config.agents.verifier)),
      coder_(served_coder(config, sandbox)) {
  if (!coder_) coder_ = local_coder();
  if (!planner_) log::info("without agents.planner.model, the one subtask is the whole program");
  if (!verifier_) log::info("without agents.verifier.model, the Coder gets the verdicts' own feedback");
}

Plan Roles::plan(const Trajectory& trajectory, const std::string& reason) const {
  Plan plan{.reason = reason};
  if (planner_) {
    const std::string question = plan_.fill({{"hardware", hardware_},
                                             {"rules", templates_.rules()},
                                             {"reference", std::string(trim(trajectory.task.source))},
                                             {"profile", trajectory.profile},
                                             {"history", history_of(trajectory, reason)},
                                             {"notes", notes_.about(hardware_ + " " + trajectory.profile)}});
    plan.answer = unless_refused("the Planner", [&] { return ask(*planner_, {{"user", question}}); });
  }
  plan.subtasks = subtasks_in(plan.answer);
  return plan;
}

Turn Roles::write(Prompt prompt, int64_t round) const {
  prompt.subtask += notes_.about(prompt.subtask);
  Turn turn;
  turn.prompt = std::move(prompt);
  const auto ask_coder = [&] { return coder_(turn.prompt, round); };
  // A new plan leaves a long repair behind, but nothing would shorten the prompt of a subtask.
  turn.completion =
      turn.prompt.skill == Skill::optimize ? unless_refused("the Coder", ask_coder) : ask_coder();
  turn.program = extract_program(turn.completion.reply);
  return turn;
}

Completion Roles::advise(const Turn& turn, std::optional<double> best_speedup) const {
  if (!verifier_ || !turn.program) return {};
  std::string profile = program_profile(turn.verdict);
  if (best_speedup)
    profile += cat("\n\nThe best earlier program has a speedup of ", fixed(*best_speedup, 2), "x.");
  const std::string question =
      verify_.fill({{"hardware", hardware_},
                    {"rules", templates_.rules()},
                    {"reference", std::string(trim(turn.prompt.task.source))},
                    {"subtask", turn.prompt.subtask.empty() ? "The whole program." : turn.prompt.subtask},
                    {"program", std::string(trim(*turn.program))},
                    {"status", to_string(turn.verdict.status)},
                    {"feedback", turn.verdict.feedback},
                    {"profile", profile},
                    {"notes", notes_.about(turn.verdict.feedback + " " + profile)}});
  Completion advice = unless_refused("the Verifier", [&] { return ask(*verifier_, {{"user", question}}); });
  advice.reply = {std::string(head(trim(advice.reply.answer), kAdviceBytes))};
  return advice;
}

}  // namespace stitch
