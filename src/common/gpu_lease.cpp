#include "common/gpu_lease.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <fstream>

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

bool GpuLease::is_wanted() const {
  struct stat folder {};
  checked(fstat(lock_.get(), &folder), "look at a GPU's lease");
  const std::string inode = cat(":", folder.st_ino, " ");
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    if (line.find("-> FLOCK") != std::string::npos && line.find(inode) != std::string::npos) return true;
  }
  return false;
}

}  // namespace stitch
