// The worker: serves one Sandbox over HTTP until its standard input closes.
// It reads one line, {"config": YAML, "token": TOKEN}, and writes one: {"url": URL} or {"error": REASON}.

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <limits>

#include "common/error.h"
#include "common/log.h"
#include "config/config.h"
#include "reward/protocol.h"
#include "sandbox/sandbox.h"

namespace stitch {
namespace {

constexpr int kUserFault = 2;

void greet(const Json& greeting) { std::cout << dump(greeting) << '\n' << std::flush; }

void serve() {
  std::string line;
  std::getline(std::cin, line);
  const JsonRow order{Json::parse(line, nullptr, false), "stitch-worker's standard input"};
  const std::string token = order.text("token");
  const Config config = parse_config(order.text("config"), "the worker's configuration");

  Sandbox sandbox(config.sandbox);
  const SandboxInfo info = sandbox.info();
  const HttpServer server({.token = token, .threads = static_cast<size_t>(info.jobs)},
                          worker_routes(info, [&sandbox](const Job& job) { return sandbox.evaluate(job); }));
  greet({{"url", server.url()}});

  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  // Nobody is left to want the verdicts in progress, and the sandbox's processes end with this one.
  if (server.busy()) std::_Exit(0);
}

}  // namespace
}  // namespace stitch

int main() {
  // Our parent reports what went wrong, so that the user reads it once.
  try {
    stitch::serve();
    return 0;
  } catch (const stitch::UserError& error) {
    stitch::greet({{"error", error.what()}, {"user_fault", true}});
    return stitch::kUserFault;
  } catch (const std::exception& error) {
    stitch::greet({{"error", error.what()}});
    return 1;
  }
}
