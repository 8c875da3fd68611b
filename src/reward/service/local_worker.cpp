#include "reward/service/local_worker.h"

#include <sys/mman.h>

#include "common/error.h"
#include "common/hash.h"
#include "common/http.h"
#include "common/resources.h"
#include "common/secrets.h"

namespace stitch {

LocalWorker::LocalWorker(const Config& config, bool build_only)
    : token_(random_token()), process_({(program_dir() / "stitch-worker").string()}) {
  // Not on the command line, where any user could read the token.
  process_.write_line(
      dump({{"config", to_private_yaml(config)}, {"token", token_}, {"build_only", build_only}}));
}

WorkerAddress LocalWorker::address() {
  if (greeting_.is_null()) {
    greeting_ = Json::parse(process_.read_line().value_or(""), nullptr, false);
    if (!greeting_.is_object()) {
      greeting_ = {
          {"error", cat("stitch-worker ended with status ", process_.finish(), " before it listened")}};
    }
  }
  if (const auto url = optional_field<std::string>(greeting_, "url")) return {*url, token_};
  const std::string reason = greeting_.at("error");
  if (greeting_.value("user_fault", false)) throw UserError(reason);
  throw Error(reason);
}

void become_worker(const Config& config, Json order) {
  order["config"] = to_private_yaml(config);
  const std::string line = dump(order);
  const Fd input(checked(memfd_create("order", 0), "make a file in memory"));
  checked(pwrite(input.get(), line.data(), line.size(), 0), "write the worker's configuration");
  checked(dup2(input.get(), STDIN_FILENO), "hand over the worker's configuration");
  const std::string worker = program_dir() / "stitch-worker";
  checked(execl(worker.c_str(), worker.c_str(), nullptr), "start " + worker);
}

std::string worker_token() { return std::string(trim(environment("STITCH_WORKER_TOKEN").value_or(""))); }

std::vector<WorkerAddress> named_workers(const Config& config) {
  std::vector<WorkerAddress> workers;
  for (const std::string& url : config.reward.workers) {
    if (!is_http_url(url)) {
      config.reward.section.reject(
          "workers", cat("expected a URL such as http://node1:8000, found \"", public_url(url), "\""));
    }
    workers.push_back({url, worker_token()});
  }
  return workers;
}

}  // namespace stitch
