#include "reward/run_journal.h"

#include "common/hash.h"
#include "common/resources.h"
#include "common/text.h"
#include "sandbox/build/build_cache.h"

namespace stitch {
namespace {

std::string key_of(const Job& job) {
  return digest({job.reference, dump(job.program), cat(job.seed, " ", job.build_only)});
}

}  // namespace

RunJournal::RunJournal(const Config& config, const SandboxInfo& sandbox, const fs::path& output) {
  const std::string built =
      cat(fs::last_write_time(program_dir() / "stitch-worker").time_since_epoch().count());
  const std::string name =
      digest({fs::absolute(output).string(), to_yaml(config), dump(sandbox.setting()), built});
  path_ = cache_folder(config.sandbox) / "batches" / (name + ".jsonl");
  fs::create_directories(path_.parent_path());
  if (fs::exists(path_)) {
    for (const std::string& line : split(read_file(path_), '\n')) {
      if (const Json row = parse_json(line); row.is_object()) earlier_[row.at("job")] = row.at("verdict");
    }
  }
  file_.emplace(path_, OutputFile::Mode::append).write("\n");  // The last line may have been cut off.
}

std::optional<Verdict> RunJournal::find(const Job& job) const {
  const auto found = earlier_.find(key_of(job));
  return found == earlier_.end() ? std::nullopt : std::optional(found->second);
}

void RunJournal::add(const Job& job, const Verdict& verdict) {
  if (verdict.status == Status::infra_error) return;
  const std::string line = dump({{"job", key_of(job)}, {"verdict", verdict}}) + "\n";
  const std::lock_guard lock(mutex_);
  if (file_) file_->write(line);
}

void RunJournal::finish() {
  const std::lock_guard lock(mutex_);
  file_.reset();
  fs::remove(path_);
}

}  // namespace stitch
