#include "reward/protocol.h"

#include "common/error.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kHealthRoute = "/health";
constexpr const char* kRunRoute = "/v1/run";

Job parse_job(const std::string& body) {
  try {
    const Json json = Json::parse(body);
    return {.id = json.value("id", ""),
            .reference = json.at("reference"),
            .program = json.at("program").get<Program>(),
            .seed = json.value("seed", uint64_t{0})};
  } catch (const Json::exception& error) {
    throw UserError("the body is not a job with reference and program: ", head(error.what(), 200));
  }
}

}  // namespace

std::vector<Route> worker_routes(const SandboxInfo& info, std::function<Verdict(const Job&)> evaluate) {
  const std::string health = dump({{"version", kFormatVersion},
                                   {"target", info.target},
                                   {"profile", info.profile},
                                   {"hardware", info.hardware},
                                   {"jobs", info.jobs}});
  const auto run = [evaluate = std::move(evaluate)](const std::string& body) {
    return HttpResponse{200, dump(evaluate(parse_job(body)))};
  };
  return {{"GET", kHealthRoute,
           [health](const std::string&) {
             return HttpResponse{200, health};
           }},
          {"POST", kRunRoute, run, /*slow=*/true}};
}

SandboxInfo request_info(const WorkerAddress& worker) {
  const HttpResponse response = send_request({join_url(worker.url, kHealthRoute), worker.token});
  if (!response.ok()) {
    throw UserError("cannot reach the worker at ", worker.url, ": ", describe_failure(response, worker.token),
                    response.status == 401 ? ". Set STITCH_WORKER_TOKEN to its token." : "");
  }
  try {
    const Json json = Json::parse(response.body);
    if (json.at("version") != kFormatVersion || json.at("jobs") < 1) throw Error("another protocol");
    return {json.at("target"), json.at("profile"), json.at("hardware"), json.at("jobs")};
  } catch (const std::exception&) {
    throw UserError(worker.url, " is not a Stitch worker of protocol version ", kFormatVersion);
  }
}

Verdict request_run(const WorkerAddress& worker, const Job& job, double timeout_s) {
  const Json body{{"id", job.id}, {"reference", job.reference}, {"program", job.program}, {"seed", job.seed}};
  try {
    const HttpResponse response =
        send_request({join_url(worker.url, kRunRoute), worker.token, dump(body), timeout_s});
    if (!response.ok()) throw Error(describe_failure(response, worker.token));
    auto verdict = Json::parse(response.body).get<Verdict>();
    if (!verdict.evidence.is_object()) throw Error("its evidence is not an object");
    if (verdict.status == Status::correct && verdict.speedup.value_or(0) <= 0)
      throw Error("it measured no speedup");
    return verdict;
  } catch (const std::exception& error) {
    return {.id = job.id,
            .status = Status::infra_error,
            .feedback = cat("The worker at ", worker.url, " gave no verdict: ", head(error.what(), 400))};
  }
}

}  // namespace stitch
