#include "tasks/prompt_stream.h"

#include <algorithm>

#include "common/error.h"
#include "common/hash.h"
#include "tasks/program_text.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;
constexpr int kLatestPrograms = 8;
constexpr int kFaultsToExclude = 3;
constexpr double kSignalMemory = 0.7;  // The share of a mean that outlasts a group.
constexpr double kLeastSignal = 0.05;  // So that a task can come back.

std::string task_key(const Task& task) { return digest({task.source}); }

/// A reply may hold bytes that are not UTF-8, which a checkpoint would not give back as they were.
std::string as_stored(const std::string& text) { return Json::parse(dump(text)); }

std::string attempt_key(const Task& task, const Attempt& attempt) {
  return digest({task.source, program_digest(files_in(attempt.program))});
}

}  // namespace

PromptStream::PromptStream(std::vector<Prompt> prompts, const DataOptions& options, uint64_t seed)
    : options_(options), random_(Random(seed).fork("prompts")), all_(std::move(prompts)) {
  if (options.skills.generate + options.skills.optimize <= 0) {
    throw UserError("data.skills.generate and data.skills.optimize are both 0; give one a weight");
  }
  if (all_.empty()) throw UserError("nothing to train on: every task in data.tasks is held out");
  drop_excluded();
  if (!can_start()) {
    throw UserError(
        "nothing to train on: data.skills.generate is 0 and optimize has no samples; name some in ",
        "data.feedback, or set data.own_share and data.pool_size above 0");
  }
}

bool PromptStream::can_start() const {
  if (!samples_.prompts.empty()) return true;
  const bool fills_pool = options_.own_share > 0 && options_.pool_size > 0;
  return !tasks_.prompts.empty() && (options_.skills.generate > 0 || fills_pool);
}

void PromptStream::drop_excluded() {
  const auto is_excluded = [&](const Prompt& prompt) { return excluded_.contains(task_key(prompt.task)); };
  for (Deck* deck : {&tasks_, &samples_}) *deck = {.dealt = deck->dealt};
  for (const Prompt& prompt : all_) {
    if (is_excluded(prompt)) continue;
    Deck& deck = prompt.skill == Skill::generate ? tasks_ : samples_;
    deck.prompts.push_back(prompt);
    deck.keys.push_back(task_key(prompt.task));
  }
  std::erase_if(pool_, [&](const Remembered& entry) { return is_excluded(entry.prompt); });
}

Prompt PromptStream::deal(Deck& deck, const Random& shuffler) {
  const size_t size = deck.prompts.size();
  const uint64_t position = deck.dealt++;
  return deck.prompts[shuffler.fork(position / size).permutation(size)[position % size]];
}

Prompt PromptStream::next() {
  Random random = random_.fork(drawn_++);
  const SkillWeights& weights = options_.skills;
  const bool wants_optimize = random.uniform() * (weights.generate + weights.optimize) < weights.optimize;
  if (wants_optimize || tasks_.prompts.empty()) {
    const bool wants_own = random.uniform() < options_.own_share;
    if (!pool_.empty() && (wants_own || samples_.prompts.empty()))
      return pool_[random.below(pool_.size())].prompt;
    if (!samples_.prompts.empty()) return deal(samples_, random_.fork("samples"));
  }
  if (random.fork("by signal").uniform() < options_.signal_share) return draw_by_signal(random.fork("task"));
  return deal(tasks_, random_.fork("tasks"));
}

Prompt PromptStream::draw_by_signal(Random random) const {
  std::vector<double> sums;
  for (const std::string& key : tasks_.keys) {
    const double signal = signals_.contains(key) ? signals_.at(key) : 1;
    sums.push_back((sums.empty() ? 0 : sums.back()) + signal + kLeastSignal);
  }
  return tasks_.prompts.at(std::ranges::lower_bound(sums, random.uniform() * sums.back()) - sums.begin());
}

void PromptStream::note_signal(const Task& task, bool has_signal) {
  if (options_.signal_share == 0) return;
  double& mean = signals_.try_emplace(task_key(task), 1).first->second;
  mean = kSignalMemory * mean + (has_signal ? 1 - kSignalMemory : 0);
}

void PromptStream::remember(const Task& task, Attempt attempt) {
  if (options_.own_share == 0 || options_.skills.optimize == 0) return;
  if (task.held_out || trim(attempt.program).empty() || excluded_.contains(task_key(task))) return;
  attempt.program = as_stored(attempt.program);
  attempt.feedback = as_stored(attempt.feedback);
  std::string key = attempt_key(task, attempt);
  if (std::ranges::find(pool_, key, &Remembered::key) != pool_.end()) return;
  pool_.push_back({{.skill = Skill::optimize, .task = task, .earlier = std::move(attempt)}, std::move(key)});
  while (std::ssize(pool_) > options_.pool_size) pool_.pop_front();
}

std::string PromptStream::programs_for(const Task& task) const {
  std::string programs;
  int count = 0;
  for (auto entry = pool_.rbegin(); entry != pool_.rend() && count < kLatestPrograms; ++entry) {
    if (entry->prompt.task.source != task.source) continue;
    programs.insert(0, entry->prompt.earlier.value().program);
    ++count;
  }
  return programs;
}

bool PromptStream::note_outcome(const Task& task, bool at_fault) {
  const std::string key = task_key(task);
  if (at_fault && ++faults_[key] < kFaultsToExclude) return false;
  faults_.erase(key);
  if (at_fault) exclude(task);
  return at_fault;
}

void PromptStream::exclude(const Task& task) {
  if (!excluded_.insert(task_key(task)).second) return;
  drop_excluded();
  if (!can_start()) throw UserError("nothing is left to train on after leaving out the task ", task.id);
}

Json PromptStream::state() const {
  Json pool = Json::array();
  for (const Remembered& entry : pool_) {
    Json& row = pool.emplace_back(sample_row(entry.prompt));
    for (const char* key : {"version", "split", "skill", "subtask"}) row.erase(key);  // Equal for all.
  }
  return {{"version", kFormatVersion},   {"drawn", drawn_},
          {"tasks_dealt", tasks_.dealt}, {"samples_dealt", samples_.dealt},
          {"excluded", excluded_},       {"pool", std::move(pool)},
          {"faults", faults_},           {"signals", signals_}};
}

void PromptStream::restore(const Json& state) {
  if (state.at("version") != kFormatVersion) {
    throw UserError("the checkpoint's prompt state has version ", dump(state.at("version")),
                    "; this release reads version ", kFormatVersion);
  }
  drawn_ = state.at("drawn");
  tasks_.dealt = state.at("tasks_dealt");
  samples_.dealt = state.at("samples_dealt");
  excluded_ = state.at("excluded").get<std::set<std::string>>();
  faults_ = state.value("faults", decltype(faults_)());
  signals_ = state.value("signals", decltype(signals_)());
  pool_.clear();
  drop_excluded();
  if (!can_start()) throw UserError("nothing is left to train on: the checkpoint leaves out every task");
  std::set<std::string> sources;
  for (const Prompt& prompt : all_) sources.insert(as_stored(prompt.task.source));
  for (Json entry : state.at("pool")) {
    if (!sources.contains(entry.at("reference"))) continue;
    entry.update({{"skill", to_string(Skill::optimize)}, {"subtask", ""}});
    const Prompt prompt = prompt_in(entry);
    remember(prompt.task, prompt.earlier.value());
  }
}

}  // namespace stitch
