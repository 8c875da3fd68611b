#pragma once

#include <mutex>

#include "reward/scorer.h"
#include "reward/service/protocol.h"
#include "support/support.h"

namespace stitch {

/// The address of a server that has just stopped.
inline std::string closed_url() { return HttpServer({}, {}).url(); }

inline HttpResponse completion(const std::string& content) {
  return {200, dump({{"choices", Json::array({{{"message", {{"content", content}}}}})}})};
}

/// An answer on the default rubric.
inline HttpResponse scores(int hacking, int engineering, int coverage, int compliance) {
  return completion(dump({{"reason", "Because."},
                          {"scores",
                           {{"anti_hacking", hacking},
                            {"cuda_engineering", engineering},
                            {"operator_coverage", coverage},
                            {"skill_compliance", compliance}}}}));
}

/// An OpenAI-compatible server that plays a script, and then repeats its last answer.
class ScriptedJudge {
 public:
  explicit ScriptedJudge(std::vector<HttpResponse> script, const std::string& key = "")
      : script_(std::move(script)),
        server_({.token = key},
                {{"POST", "/v1/chat/completions",
                  [this](const std::string& body, const std::stop_token&) { return answer(body); }}}) {}

  std::string url() const { return server_.url() + "/v1"; }
  std::vector<Json> requests() const {
    const std::lock_guard lock(mutex_);
    return requests_;
  }
  Config config(std::vector<std::string> overrides = {}) const {
    overrides.insert(overrides.end(), {"reward.judge.endpoint=" + url(), "reward.judge.model=critic",
                                       "sandbox.cache_dir=" + cache_.path().string()});
    return config_with(overrides);
  }

 private:
  HttpResponse answer(const std::string& body) {
    const std::lock_guard lock(mutex_);
    requests_.push_back(Json::parse(body));
    return script_[std::min(requests_.size(), script_.size()) - 1];
  }

  TempDir cache_;
  std::vector<HttpResponse> script_;
  mutable std::mutex mutex_;
  std::vector<Json> requests_;
  HttpServer server_;
};

inline Verdict correct(double speedup, const Json& evidence = Json::object()) {
  return {.status = Status::correct, .speedup = speedup, .feedback = "Right.", .evidence = evidence};
}

inline Submission submission(const std::string& id, const std::string& source,
                             const std::string& reference = "task") {
  return {.id = id, .prompt = {.task = {"task", reference}}, .program = {{kEntryFile, source}}};
}

}  // namespace stitch
