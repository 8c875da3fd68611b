#include "common/gpu_lease.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/error.h"

namespace stitch {

fs::path GpuLease::folder(const std::string& uuid) {
  // Not under TMPDIR, which differs between jobs. A folder, since any user may open one that another made.
  fs::path path = "/tmp/stitch-gpu-" + uuid;
  constexpr mode_t kForAll = 0555;
  if (mkdir(path.c_str(), kForAll) == 0) chmod(path.c_str(), kForAll);
  return path;
}

GpuLease::GpuLease(const std::string& uuid, Use use) {
  const fs::path path = folder(uuid);
  const std::string action = "lease a GPU through " + path.string();
  lock_ = Fd(checked(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), action));
  checked(TEMP_FAILURE_RETRY(flock(lock_.get(), use == Use::timing ? LOCK_EX : LOCK_SH)), action);
}

}  // namespace stitch
