#include "experiments/report/report.h"

#include <ranges>

#include "cli/command.h"
#include "cli/output.h"
#include "common/error.h"
#include "common/log.h"
#include "common/run_files.h"

namespace stitch {
namespace {

constexpr int64_t kGroupsMb = 20;
constexpr int64_t kReplyKb = 4;

GroupChoice choice_in(const Arguments& given) {
  const auto size = [&](const char* flag, int64_t otherwise, int64_t unit) {
    return std::min(count_in(given, flag, 0, otherwise), INT64_MAX / unit) * unit;
  };
  GroupChoice choice{.bytes = size("--groups-mb", kGroupsMb, 1'000'000),
                     .reply_bytes = size("--reply-kb", kReplyKb, 1000)};
  if (given.contains("--task")) choice.task = required(given, "--task");
  if (given.contains("--steps")) {
    std::istringstream text(given.at("--steps"));
    char colon = 0;
    text >> choice.first_step >> colon >> choice.last_step;
    if (!text || !text.eof() || colon != ':' || choice.first_step < 0 || choice.last_step < choice.first_step)
      throw UserError("--steps: expected FIRST:LAST, such as 11:20, found \"", given.at("--steps"), "\"");
  }
  return choice;
}

/// --out, with links followed. Runs and sweeps write no HTML, so that name is safe among their files.
fs::path page_file(const Arguments& given) {
  std::error_code failure;
  const fs::path named = fs::absolute(required(given, "--out"));
  fs::path file = fs::is_other(named, failure) ? named : fs::weakly_canonical(named, failure);
  if (file.empty()) throw UserError("--out: cannot write ", named.string(), ": ", failure.message());
  for (fs::path folder = file; file.extension() != ".html" && folder.has_relative_path();) {
    folder = folder.parent_path();
    const auto is_folder = [&](const std::string& operand) {
      return fs::equivalent(folder, operand, failure);
    };
    if (is_run_folder(folder) || std::ranges::any_of(given.operands, is_folder))
      throw UserError("--out ", file.string(), " lies among the files of ", folder.string(),
                      ", so it must end in .html");
  }
  return file;
}

struct Output {
  std::string flag;
  fs::path file;
  OutputKind kind;
  std::string text;
};

void write_output(const fs::path& file, const std::string& text) {
  fs::is_regular_file(file) ? write_file_atomically(file, text) : write_file(file, text);
}

void report(const Config& /*unused*/, const Arguments& given) {
  const fs::path folder = given.contains("--curves") ? required(given, "--curves") : "";
  const fs::path page = given.contains("--out") || folder.empty() ? page_file(given) : "";
  const GroupChoice choice = choice_in(given);
  const int64_t window = count_in(given, "--window", 1, 0);

  const std::vector<Arm> arms = read_arms(given.operands);
  if (const auto keys = differing_reward_keys(arms); !keys.empty())
    log::warning("the arms' rewards are not comparable, since they differ in ", join(keys, ", "));
  const Curves curves = curves_of(arms, window);
  std::vector<Output> outputs;
  if (!page.empty())
    outputs.push_back({"--out", page,
                       marked_kind("a report", {R"(<meta name="generator" content="stitch report)"}),
                       report_page(arms, curves, choice)});
  const OutputKind drawing = marked_kind(
      "a report's chart", {"' font-family='Helvetica, Arial, sans-serif' font-size='13'>\n<rect"});
  const OutputKind table =
      marked_kind("a report's curve", {"arm,step,mean,low,high,runs", "layer,step,mean,low,high,runs"});
  for (const Chart& chart : curves.charts | std::views::values | std::views::join) {
    if (folder.empty()) break;
    outputs.push_back({"--curves", folder / (chart.name + ".svg"), drawing, to_svg(chart)});
    outputs.push_back({"--curves", folder / (chart.name + ".csv"), table, to_csv(chart)});
  }
  for (const Output& output : outputs) check_output(output.flag, output.file, output.kind);
  for (const Output& output : outputs) write_output(output.file, output.text);
  if (!page.empty()) log::info("wrote ", page.string());
  if (!folder.empty()) log::info("wrote the curves to ", folder.string());
}

}  // namespace

Command report_command() {
  return {
      .name = "report",
      .summary = "Show runs, or folders of runs, as one HTML page and as curves for a paper",
      .example = "stitch report runs/ablation --out ablation.html --curves figures",
      .flags = {{"--out", "Write the page to this file"},
                {"--curves", "Write each chart to this folder, as SVG and CSV"},
                {"--window", "Steps that a point is the mean of; by default, enough for 250 points a line"},
                {"--groups-mb", cat("The page's room for groups; by default ", kGroupsMb)},
                {"--reply-kb", cat("What it keeps of a reply, beside the program; by default ", kReplyKb)},
                {"--steps", "It holds only groups of the steps FIRST:LAST, which count from 1"},
                {"--task", "It holds only groups of this task"}},
      .run = report,
      .operands = "RUN..."};
}

}  // namespace stitch
