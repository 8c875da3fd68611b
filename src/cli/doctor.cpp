#include "cli/command.h"
#include "cli/trainer_library.h"
#include "reward/service/local_worker.h"

namespace stitch {

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Check this machine's toolchain, devices, containment and timing noise",
          .example = "stitch doctor sandbox.target=cuda",
          .flags = {{"--collectives", "Under a launcher, check and time the sums between the ranks instead",
                     false}},
          .run = [](const Config& config, const Arguments& given) {
            if (given.contains("--collectives")) return trainer_library().check_collectives(config);
            become_worker(config, {{"doctor", true}});
          }};
}

}  // namespace stitch
