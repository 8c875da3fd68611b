#include "reward/service/service.h"

#include <iostream>

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/random.h"
#include "common/stopwatch.h"
#include "reward/scorer.h"
#include "reward/service/local_worker.h"
#include "reward/service/protocol.h"
#include "sandbox/sandbox.h"
#include "tasks/extract.h"
#include "tasks/program_text.h"
#include "tasks/sample.h"

namespace stitch {
namespace {

constexpr double kReseedSeconds = 300;

Submission parse_submission(const std::string& text, uint64_t default_seed) {
  const JsonRow body = parse_body(text);
  const Job job = job_in(body, default_seed);
  if (body.has("reply") == body.has("program")) {
    throw UserError(body.where, R"(: give either "reply" or "program")");
  }
  Submission submission{.id = job.id, .seed = job.seed, .build_only = job.build_only};
  const Json sample = optional_field<Json>(body.value, "sample").value_or(Json::object());
  if (!sample.is_object()) throw UserError(body.where, R"(: "sample" must be an object)");
  submission.prompt = parse_prompt({sample, "the body's sample"}, {.source = job.reference});
  if (body.has("reply")) {
    const std::string text = body.text("reply");
    const Reply reply{split_reply(text).answer, body.text_or("reasoning", "")};
    submission.reply = reply.reasoning.empty() ? text : reply.text();
    submission.program = files_in(extract_program(reply).value_or(""));
  } else {
    submission.program =
        body.value["program"].is_string() ? files_in(body.text("program")) : program_in(body);
  }
  return submission;
}

Route rules_route(const std::string& prompts, const SandboxInfo& info) {
  const PromptTemplates templates(prompts, info);
  return {"GET", "/v1/rules",
          [body = dump({{"profile", info.profile}, {"rules", templates.rules()}})](const std::string&,
                                                                                   const std::stop_token&) {
            return HttpResponse{200, body};
          }};
}

Route metrics_route(Metrics& metrics, const Sandbox& sandbox) {
  const auto handle = [&metrics, &sandbox](const std::string&, const std::stop_token&) {
    for (const auto& [name, value] : sandbox.counters()) metrics.set(name, value);
    return HttpResponse{200, metrics.text()};
  };
  return {"GET", "/metrics", handle, /*slow=*/false, "text/plain; version=0.0.4"};
}

}  // namespace

uint64_t default_seed(const Random& seeds, double uptime_s) {
  return seeds.fork(static_cast<int64_t>(uptime_s / kReseedSeconds)).next() >> 1U;
}

void run_service(const Config& config) {
  Sandbox sandbox(config.sandbox);
  const SandboxInfo info = sandbox.info();
  Scorer scorer(config, info, [&sandbox](const Job& job) { return sandbox.evaluate(job); });

  // Requests that wait for a judging model must not keep the sandbox idle.
  const int64_t judging = config.reward.judge.endpoint.empty() ? 0 : config.reward.judge.concurrency;
  const ServerOptions options{.token = worker_token(),
                              .threads = static_cast<size_t>(info.jobs + judging),
                              .max_body_bytes = static_cast<size_t>(config.serve.max_body_mb) << 20U,
                              .max_queue = static_cast<size_t>(config.serve.queue),
                              .address = config.serve.address,
                              .port = static_cast<uint16_t>(config.serve.port)};
  Metrics& metrics = *options.metrics;
  const auto counted = [&metrics](Verdict verdict) {
    metrics.add("verdicts_total", 1, {{"status", to_string(verdict.status)}});
    return verdict;
  };
  const Random seeds(leading_bits(random_token()));
  const Stopwatch uptime;
  const auto score = [&](const std::string& body, const std::stop_token& gone) {
    const Submission submission = parse_submission(body, default_seed(seeds, uptime.seconds()));
    Verdict verdict = scorer.reward(submission, scorer.run(submission, gone), gone);
    scorer.add_terms(submission, verdict);
    return HttpResponse{200, dump(counted(std::move(verdict)))};
  };
  std::vector<Route> routes =
      worker_routes(info, [&](const Job& job) { return counted(sandbox.evaluate(job)); });
  routes.push_back({"POST", "/v1/score", score, /*slow=*/true});
  routes.push_back(rules_route(config.data.prompts, info));
  routes.push_back(metrics_route(metrics, sandbox));

  HttpServer server(options, std::move(routes));
  server.drain_on_sigterm();
  log::info("scoring on ", info.target, " under ", info.profile, ", ", info.jobs, " at once");
  std::cout << server.url() << '\n' << std::flush;
  server.wait_until_drained();
}

}  // namespace stitch
