#include "cli/trainer_library.h"

#include <dlfcn.h>

#include "common/error.h"
#include "common/resources.h"

namespace stitch {

namespace {

fs::path library_file() { return program_dir() / "libstitch_trainer.so"; }

}  // namespace

bool has_trainer() { return fs::exists(library_file()); }

const TrainerLibrary& trainer_library() {
  static const TrainerLibrary& library = [] {
    if (!has_trainer())
      throw UserError(
          "this needs the trainer, but only the scorer was built; run scripts/setup without --scorer-only");
    // MPI's components look for its symbols among the global ones.
    void* handle = dlopen(library_file().c_str(), RTLD_LAZY | RTLD_GLOBAL);
    void* entry = handle == nullptr ? nullptr : dlsym(handle, "stitch_trainer_library");
    if (entry == nullptr) throw Error("cannot load the trainer: ", dlerror());
    return *reinterpret_cast<const TrainerLibrary* (*)()>(entry)();
  }();
  return library;
}

LocalPolicy local_policy() {
  return {[](const auto&... arguments) { return trainer_library().policy.load_coder(arguments...); },
          [](const auto&... arguments) { trainer_library().policy.write_all(arguments...); }};
}

}  // namespace stitch
