#include "cli/command.h"
#include "common/http.h"
#include "reward/service/local_worker.h"

namespace stitch {
namespace {

void serve(const Config& config, const Arguments& /*given*/) {
  const ServeOptions& options = config.serve;
  if (!is_ip_address(options.address)) {
    options.section.reject("address", "expected an IP address such as 127.0.0.1 or 0.0.0.0");
  }
  if (!is_loopback(options.address) && worker_token().empty()) {
    options.section.reject("address",
                           "whoever reaches it could run code here; set a token in STITCH_WORKER_TOKEN");
  }
  become_worker(config, {{"serve", true}});
}

}  // namespace

Command serve_command() {
  return {.name = "serve",
          .summary = "Score candidates over HTTP, for Stitch and for other trainers",
          .example = "stitch serve serve.port=8470",
          .run = serve};
}

}  // namespace stitch
