#include "sandbox/jail/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/error.h"
#include "common/files.h"

namespace stitch {
namespace {

constexpr int64_t kLeastBytes = 64;  // An empty file cannot be mapped.

}  // namespace

MemoryFile::MemoryFile()
    : fd_(checked(memfd_create("stitch", MFD_CLOEXEC | MFD_ALLOW_SEALING), "make a memory file")) {}

MemoryFile MemoryFile::of_size(int64_t bytes) {
  MemoryFile file;
  checked(ftruncate(file.fd(), std::max(bytes, kLeastBytes)), "size a memory file");
  checked(fcntl(file.fd(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK), "seal a memory file");
  return file;
}

MemoryFile MemoryFile::holding(std::string_view bytes) {
  MemoryFile file;
  write_file(cat("/proc/self/fd/", file.fd()), bytes);
  return file;
}

void MemoryFile::freeze() { checked(fcntl(fd(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE), "seal a memory file"); }

int64_t MemoryFile::size() const {
  struct stat status {};
  checked(fstat(fd(), &status), "measure a memory file");
  return status.st_size;
}

std::string MemoryFile::read() const {
  std::string bytes(size(), '\0');
  bytes.resize(checked(pread(fd(), bytes.data(), bytes.size(), 0), "read a memory file"));
  return bytes;
}

}  // namespace stitch
