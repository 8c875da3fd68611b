#include "reward/user_terms.h"

#include <array>
#include <csignal>
#include <future>

#include "common/error.h"
#include "common/log.h"
#include "common/resources.h"
#include "common/stopwatch.h"
#include "reward/formula.h"

namespace stitch {
namespace {

constexpr std::array<std::string_view, 6> kFormulasOwn{"speedup", "tau",     "rubric",
                                                       "clip",    kGateTerm, "credit"};
constexpr double kLoadingS = 300;  // More for a file's imports, which may load a model.
constexpr double kQuietS = 20;
constexpr double kLongestWaitS = 1e9;  // More could overflow the clock.

}  // namespace

fs::path term_file(const std::string& term) { return term.substr(0, term.rfind(':')); }

UserTerms::UserTerms(const RewardOptions& options)
    : timeout_s_(std::min(options.terms_timeout_s, kLongestWaitS)) {
  for (const auto& [name, text] : options.term_weights) {
    const Json weight = Json::parse(text);
    if (!weight.is_number())
      throw UserError("reward.term_weights.", name, ": expected a number such as 0.5, found ", text);
    weights_[name] = weight;
  }
  for (const std::string& term : options.terms) {
    if (term_file(term) == term) options.section.reject("terms", cat("expected FILE.py:NAME, found ", term));
    if (std::ranges::count(terms_, term) == 0) terms_.push_back(term);
  }
  if (!empty()) start();
}

void UserTerms::start() {
  process_.emplace(
      std::vector<std::string>{python_path(), "-P", resource("python/stitch/terms.py"), cat(getpid())});
  for (const std::string& term : terms_)
    ask(term, "null", timeout_s_ > 0 ? std::optional(timeout_s_ + kLoadingS) : std::nullopt);
}

Json UserTerms::ask(const std::string& term, const std::string& arguments,
                    std::optional<double> seconds_left) {
  try {
    process_->write_line(cat("[", dump(term), ",", arguments, "]"));
  } catch (const Error& error) {  // It has ended since the last call, which the read finds too.
    log::debug(error.what());
  }
  auto reading = std::async(std::launch::async, [this] { return process_->read_line(); });
  const auto outlasts = [&](double seconds) {
    return reading.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::timeout;
  };
  const double seconds = seconds_left.value_or(kLongestWaitS);
  bool is_late = outlasts(std::min(seconds, kQuietS));
  if (is_late && seconds > kQuietS) {
    log::warning("reward.terms: ", term, " has given no answer for ", kQuietS, " s");
    is_late = outlasts(seconds - kQuietS);
  }
  // Killed from here, since a function can catch any exception, and native code sees none.
  if (is_late) kill(process_->pid(), SIGKILL);
  const std::optional<std::string> line = reading.get();
  if (is_late || !line) {
    const int status = process_->finish();
    process_.reset();
    throw UserError("reward.terms: ", term,
                    is_late ? cat(" gave no answer within reward.terms_timeout_s, ", timeout_s_, " s")
                            : cat(": its Python ended with status ", status));
  }
  const Json answer = Json::parse(*line);
  if (answer.contains("error")) throw UserError("reward.terms: ", answer["error"].get<std::string>());
  return answer.at("values");
}

Json UserTerms::values_for(const std::string& arguments) {
  if (!process_) start();
  Json values = Json::object();
  const Stopwatch watch;
  for (const std::string& term : terms_) {
    const Json own =
        ask(term, arguments, timeout_s_ > 0 ? std::optional(timeout_s_ - watch.seconds()) : std::nullopt);
    for (const auto& [name, value] : own.items()) {
      if (std::ranges::count(kFormulasOwn, name) > 0)
        throw UserError("reward.terms: ", name, " is the name of one of the formula's own terms");
      if (values.contains(name))
        throw UserError("reward.terms: ", term, ": another function also returns ", name);
      values[name] = value;
    }
  }
  return values;
}

void UserTerms::add_to(Verdict& verdict, const std::string& reply, const Prompt& prompt) {
  if (empty() || !verdict.reward) return;
  double reward = *verdict.reward;
  const std::string arguments = dump(Json::array({reply, sample_row(prompt), verdict}));
  const std::lock_guard lock(mutex_);
  const Json values = values_for(arguments);
  for (const auto& [name, value] : values.items())
    reward += verdict.terms[name] = value.get<double>() * (weights_.contains(name) ? weights_.at(name) : 1);
  verdict.reward = reward;
  verdict.evidence.user_terms.emplace();
  for (const auto& [name, value] : values.items())
    verdict.evidence.user_terms->emplace_back(name, value.get<double>());
  if (!std::exchange(is_first_, false)) return;
  for (const auto& [name, weight] : weights_) {
    if (!values.contains(name))
      log::warning("reward.term_weights.", name, " matches none of the first reply's terms, ", dump(values));
  }
}

}  // namespace stitch
