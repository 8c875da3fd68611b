#include <charconv>

#include "cli/command.h"
#include "common/error.h"
#include "reward/local_worker.h"

namespace stitch {
namespace {

constexpr size_t kDefaultStockRows = 16;

size_t stock_rows(const Arguments& given) {
  if (!given.contains("--stock")) return kDefaultStockRows;
  const std::string& text = given.at("--stock");
  size_t count = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (problem != std::errc() || end != text.data() + text.size()) {
    throw UserError("--stock: expected a number of rows, found \"", text, "\"");
  }
  return count;
}

void bench_reward(const Config& config, const Arguments& given) {
  if (!given.contains("--input")) throw UserError("bench reward needs --input");
  become_worker(config, {{"bench",
                          {{"input", given.at("--input")},
                           {"stock", stock_rows(given)},
                           {"build_only", given.contains("--build-only")}}}});
}

}  // namespace

Command bench_reward_command() {
  return {.name = "reward",
          .summary = "Measure scoring beside stock load_inline, and print the figures as JSON",
          .example = "stitch bench reward --input rows.jsonl --stock 8 --build-only",
          .flags = {{"--input", "JSON Lines with id, reference and candidate"},
                    {"--stock", cat("How many rows, evenly spaced, also take the stock path; by default ",
                                    kDefaultStockRows)},
                    {"--build-only", "Only build the candidates, which needs nvcc but no GPU", false}},
          .run = bench_reward};
}

}  // namespace stitch
