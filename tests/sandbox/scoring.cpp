#include "sandbox/scoring.h"

namespace stitch {

Sandbox& sandbox_with(const std::vector<std::string>& overrides) {
  static const TempDir cache;
  static std::map<std::vector<std::string>, Sandbox> sandboxes;
  std::vector<std::string> settings{"sandbox.cache_dir=" + cache.path().string(), "sandbox.recheck_share=0"};
  for (const std::string& setting : overrides) settings.push_back("sandbox." + setting);
  return sandboxes.try_emplace(overrides, config_with(settings).sandbox).first->second;
}

Job job_of(const std::string& task, const std::string& candidate, const std::string& argument) {
  const auto source = [](const fs::path& folder, fs::path name) {
    if (!name.has_extension()) name += ".py";
    return read_file(test_file("sandbox" / folder / name));
  };
  Job job{.id = candidate,
          .reference = source("tasks", task),
          .program = {{kEntryFile, source("candidates", candidate)},
                      {"native.py", source("candidates", "native")}}};
  if (!argument.empty()) job.program["argument"] = argument;
  return job;
}

testing::Matcher<Verdict> Is(Status status, const std::string& text) {
  const auto name = [](const Verdict& verdict) { return to_string(verdict.status); };
  return testing::AllOf(testing::ResultOf("status", name, to_string(status)),
                        testing::Field("feedback", &Verdict::feedback, testing::HasSubstr(text)));
}

void PrintTo(const Verdict& verdict, std::ostream* out) { *out << dump(verdict); }

}  // namespace stitch
