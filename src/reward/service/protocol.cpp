#include "reward/service/protocol.h"

#include <algorithm>

#include "common/error.h"
#include "common/secrets.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kHealthRoute = "/health";
constexpr const char* kRunRoute = "/v1/run";

HttpResponse ask_health(const WorkerAddress& worker, double timeout_s) {
  return send_request({join_url(worker.url, kHealthRoute), worker.token, "", timeout_s});
}

bool flag_in(const JsonRow& body, const char* key) {
  const Json flag = body.has(key) ? body.value[key] : Json(false);
  if (!flag.is_boolean()) throw UserError(body.where, ": \"", key, "\" must be true or false");
  return flag;
}

}  // namespace

JsonRow parse_body(const std::string& body) { return {parse_object(body, "the body"), "the body"}; }

Job job_in(const JsonRow& body, uint64_t default_seed) {
  const Json seed = body.has("seed") ? parse_json(body.label("seed")) : Json(default_seed);
  if (!seed.is_number_unsigned()) throw UserError(body.where, R"(: "seed" must be a whole number from 0)");
  Job job{.seed = seed.get<uint64_t>(), .build_only = flag_in(body, "build_only")};
  job.id = body.value.value("id", Json()).is_string() ? body.text("id") : body.label("id");
  job.reference = body.text("reference");
  return job;
}

Program program_in(const JsonRow& body) {
  const Json program = body.value.value("program", Json());
  if (program.is_string()) return {{kEntryFile, body.text("program")}};
  if (!program.is_object() ||
      !std::all_of(program.begin(), program.end(), [](const Json& file) { return file.is_string(); })) {
    throw UserError(body.where, R"(: "program" must be source text, or source texts by file name)");
  }
  auto files = program.get<Program>();
  for (auto& [name, source] : files) source = std::string(without_byte_order_mark(source));
  return files;
}

std::vector<Route> worker_routes(const SandboxInfo& info, std::function<Verdict(const Job&)> evaluate) {
  Json about{{"version", kFormatVersion}, {"jobs", info.jobs}};
  about.update(info.setting());
  const std::string health = dump(about);
  const auto run = [evaluate = std::move(evaluate)](const std::string& text, const std::stop_token& gone) {
    const JsonRow body = parse_body(text);
    Job job = job_in(body, 0);
    job.stop = gone;
    job.program = program_in(body);
    job.profilers = flag_in(body, "profilers");
    return HttpResponse{200, dump(evaluate(job))};
  };
  return {{"GET", kHealthRoute,
           [health](const std::string&, const std::stop_token&) {
             return HttpResponse{200, health};
           }},
          {"POST", kRunRoute, run, /*slow=*/true}};
}

bool is_silent(const WorkerAddress& worker, double timeout_s) {
  return ask_health(worker, timeout_s).status == 0;
}

SandboxInfo request_info(const WorkerAddress& worker, double timeout_s) {
  const HttpResponse response = ask_health(worker, timeout_s);
  if (!response.ok()) {
    throw UserError("cannot reach the worker at ", worker.url, ": ", describe_failure(response, worker.token),
                    response.status == 401 ? ". Set STITCH_WORKER_TOKEN to its token." : "");
  }
  try {
    const Json json = parse_json(response.body);
    if (json.at("version") != kFormatVersion || json.at("jobs") < 1) throw Error("another protocol");
    return {json.at("target"), json.at("profile"), json.at("hardware"), json.at("jobs"),
            json.at("precision")};
  } catch (const std::exception&) {
    throw UserError(worker.url, " is not a Stitch worker of protocol version ", kFormatVersion);
  }
}

RunAnswer request_run(const WorkerAddress& worker, const Job& job, double timeout_s,
                      std::function<bool()> abandoned) {
  const Json body{{"id", job.id},     {"reference", job.reference},   {"program", job.program},
                  {"seed", job.seed}, {"build_only", job.build_only}, {"profilers", job.profilers}};
  HttpResponse response;
  Verdict verdict;
  try {
    response = send_request(
        {join_url(worker.url, kRunRoute), worker.token, dump(body), timeout_s, std::move(abandoned)});
    if (!response.ok()) throw Error(describe_failure(response, worker.token));
    verdict = parse_json(response.body).get<Verdict>();

    if (verdict.status == Status::correct && verdict.speedup.value_or(0) <= 0)
      throw Error("it measured no speedup");
  } catch (const std::exception& error) {
    verdict = {.id = job.id,
               .status = Status::infra_error,
               .feedback = cat("The worker at ", public_url(worker.url),
                               " gave no verdict: ", head(error.what(), 400))};
  }
  return {std::move(verdict), response.status, response.retry_after_s};
}

}  // namespace stitch
