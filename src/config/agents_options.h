#pragma once

#include "config/section.h"

namespace stitch {

struct RoleOptions {
  Section section;
  std::string model =
      section.text("model", "",
                   "Its name at the endpoint. Empty: the Coder is model.path, and the loop does "
                   "without another role.");
  std::string endpoint = section.as(kFreeOnResume).url("endpoint", "Replaces agents.endpoint for this role.");
  std::optional<double> temperature = section.optional_number(
      "temperature", at_least(0).up_to(2), "Of its sampling at the endpoint. null: the server's own.", 0.7);
  int64_t max_tokens = section.integer("max_tokens", 0, at_least(0),
                                       "Of one answer from the endpoint. 0: the server's limit.");
  std::map<std::string, std::string> request =
      section.table("request",
                    "Further fields of each request, such as reasoning_effort or "
                    "chat_template_kwargs.enable_thinking.");
};

struct AgentsOptions {
  Section section;
  std::string endpoint = section.url("endpoint",
                                     "An OpenAI-compatible API, such as http://localhost:8000/v1, whose key "
                                     "is read from STITCH_AGENTS_API_KEY.");
  int64_t iterations =
      section.integer("iterations", 15, at_least(1), "Programs that the Coder writes for a task.");
  int64_t token_budget = section.integer(
      "token_budget", 0, at_least(0),
      "No round starts once a task's prompts and answers have taken so many tokens. 0: no limit.");
  int64_t concurrency =
      section.integer("concurrency", 8, at_least(1).up_to(1024), "Tasks in progress at once.");
  double timeout_s = section.number("timeout_s", 1800, above(0), "Time for one answer.");
  int64_t retries = section.integer(
      "retries", 40, at_least(0).up_to(100),
      "Further tries while the server is down or full; 40 take 9 minutes. Other faults get at most 4.");
  std::vector<std::string> notes =
      section.paths("notes", "Markdown files, or folders of them, to add to Stitch's reference notes.");
  bool compare_compile = section.flag("compare_compile", true, "Also time the result against torch.compile.");
  bool profilers = section.flag(
      "profilers", true, "On a GPU, run each correct program under nsys and ncu, where the worker has them.");
  RoleOptions planner{section.as(kFreeOnResume | kShapesReplies) / "planner"};
  RoleOptions coder{section.as(kFreeOnResume | kShapesReplies) / "coder"};
  RoleOptions verifier{section.as(kFreeOnResume | kShapesReplies) / "verifier"};
};

}  // namespace stitch
