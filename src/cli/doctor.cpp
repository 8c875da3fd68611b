#include "cli/command.h"
#include "reward/service/local_worker.h"

namespace stitch {

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Check this machine's toolchain, devices, containment and timing noise",
          .example = "stitch doctor sandbox.target=cuda",
          .run = [](const Config& config, const Arguments&) {
            become_worker(config, {{"doctor", true}});
          }};
}

}  // namespace stitch
