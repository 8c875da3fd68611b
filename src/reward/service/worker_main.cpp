// The worker: serves one Sandbox over HTTP. It reads one line, and then goes one of four ways.
// {"config": YAML, "token": TOKEN, "build_only": BOOL}: it writes {"url": URL} or {"error": REASON}, and
// serves its parent until its standard input closes.
// {"config": YAML, "serve": true}: it is `stitch serve`.
// {"config": YAML, "doctor": true}: it is `stitch doctor`.
// {"config": YAML, "bench": {"input": FILE, "stock": ROWS, "build_only": BOOL, "cold_only": BOOL}}:
// it is `stitch bench reward`.

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <limits>

#include "common/error.h"
#include "common/log.h"
#include "config/config.h"
#include "reward/service/bench.h"
#include "reward/service/protocol.h"
#include "reward/service/service.h"
#include "sandbox/doctor.h"
#include "sandbox/sandbox.h"

namespace stitch {
namespace {

void greet(const Json& greeting) { std::cout << dump(greeting) << '\n' << std::flush; }

void serve_parent(const Config& config, const std::string& token, bool build_only) {
  Sandbox sandbox(config.sandbox, build_only);
  const SandboxInfo info = sandbox.info();
  // The queue has no bound: only the parent's ranks fill it, each with at most `jobs` requests.
  const HttpServer server({.token = token, .threads = static_cast<size_t>(info.jobs)},
                          worker_routes(info, [&sandbox](const Job& job) { return sandbox.evaluate(job); }));
  greet({{"url", server.url()}});

  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  // Nobody is left to want the verdicts in progress, and the sandbox's processes end with this one.
  if (server.busy()) std::_Exit(0);
}

int run() {
  bool has_parent = true;
  try {
    raise_open_file_limit();
    std::string line;
    std::getline(std::cin, line);
    const JsonRow order{Json::parse(line, nullptr, false), "stitch-worker's standard input"};
    const Config config = parse_config(order.text("config"), "the worker's configuration");
    has_parent = order.value.contains("token");
    if (has_parent) {
      serve_parent(config, order.text("token"), order.value.value("build_only", false));
    } else if (const auto bench = optional_field<Json>(order.value, "bench")) {
      const BenchOptions options{bench->at("input").get<std::string>(), bench->at("stock"),
                                 bench->at("build_only"), bench->at("cold_only")};
      std::cout << dump(bench_reward(config, options), 2) << '\n';
      if (!std::cout.flush()) throw Error("cannot write to standard output");
    } else if (order.value.contains("doctor")) {
      return examine_machine(config.sandbox, std::cout) ? 0 : 1;
    } else {
      run_service(config);
    }
    return 0;
  } catch (const std::exception& error) {
    const bool user_fault = dynamic_cast<const UserError*>(&error) != nullptr;
    if (has_parent) {  // It reports what went wrong, so that the user reads it once.
      greet({{"error", error.what()}, {"user_fault", user_fault}});
    } else {
      log::error(error.what());
    }
    return user_fault ? UserError::kExitStatus : 1;
  }
}

}  // namespace
}  // namespace stitch

int main() {
  try {
    return stitch::run();
  } catch (...) {  // Even the report of a fault has failed.
    return 1;
  }
}
