#include <sys/mman.h>

#include "cli/command.h"
#include "common/error.h"
#include "common/http.h"
#include "common/resources.h"
#include "reward/local_worker.h"

namespace stitch {
namespace {

/// Becomes stitch-worker, so that signals reach it and no jail is forked from a process with LibTorch.
void serve(const Config& config, const Arguments& /*given*/) {
  const ServeOptions& options = config.serve;
  if (!is_ip_address(options.address)) {
    options.section.reject("address", "expected an IP address such as 127.0.0.1 or 0.0.0.0");
  }
  if (!is_loopback(options.address) && worker_token().empty()) {
    options.section.reject("address",
                           "whoever reaches it could run code here; set a token in STITCH_WORKER_TOKEN");
  }
  const std::string order = dump({{"config", to_yaml(config)}, {"serve", true}});
  const Fd input(checked(memfd_create("order", 0), "make a file in memory"));
  checked(pwrite(input.get(), order.data(), order.size(), 0), "write the worker's configuration");
  checked(dup2(input.get(), STDIN_FILENO), "hand over the worker's configuration");
  const std::string worker = program_dir() / "stitch-worker";
  checked(execl(worker.c_str(), worker.c_str(), nullptr), "start " + worker);
}

}  // namespace

Command serve_command() {
  return {.name = "serve",
          .summary = "Score candidates over HTTP, for Stitch and for other trainers",
          .example = "stitch serve serve.port=8470",
          .run = serve};
}

}  // namespace stitch
