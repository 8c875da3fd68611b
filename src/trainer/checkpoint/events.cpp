#include "trainer/checkpoint/events.h"

#include <boost/crc.hpp>

#include <array>
#include <bit>
#include <chrono>
#include <cmath>

#include "common/error.h"
#include "common/log.h"
#include "common/run_files.h"

namespace stitch {
namespace {

constexpr std::string_view kPrefix = "events.out.tfevents.";
constexpr std::string_view kSuffix = ".stitch";

/// Protobuf keys, which are a field's number times 8 plus its wire type.
constexpr char kEventWallTime = 1 * 8 + 1;
constexpr char kEventStep = 2 * 8;
constexpr char kEventFileVersion = 3 * 8 + 2;
constexpr char kEventSummary = 5 * 8 + 2;
constexpr char kEventSessionLog = 7 * 8 + 2;
constexpr char kSummaryValue = 1 * 8 + 2;
constexpr char kValueTag = 1 * 8 + 2;
constexpr char kValueNumber = 2 * 8 + 5;
constexpr char kSessionStatus = 1 * 8;
constexpr char kStart = 1;

template <typename Number>
std::string bytes_of(Number number) {
  static_assert(std::endian::native == std::endian::little);
  const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  return {bytes.begin(), bytes.end()};
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  return bytes + static_cast<char>(number);
}

std::string field(char key, const std::string& bytes) { return key + varint(bytes.size()) + bytes; }

/// Followed by their masked CRC-32C, as in a TFRecord.
std::string with_checksum(const std::string& bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return bytes + bytes_of<uint32_t>(std::rotr(static_cast<uint32_t>(crc.checksum()), 15) + 0xA282EAD8U);
}

std::string record(double time, uint64_t step, const std::string& content) {
  const std::string event = kEventWallTime + bytes_of(time) + kEventStep + varint(step) + content;
  return with_checksum(bytes_of<uint64_t>(event.size())) + with_checksum(event);
}

std::string record_of(const Json& row, double time) {
  std::string summary;
  for (const auto& [name, value] : row.items()) {
    if (name == "version" || name == "step" || !value.is_number() || !std::isfinite(value.get<double>()))
      continue;
    summary += field(kSummaryValue, field(kValueTag, name) + kValueNumber + bytes_of(value.get<float>()));
  }
  return record(time, row.at("step").get<int64_t>() + 1, field(kEventSummary, summary));
}

double now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// A running TensorBoard keeps its place in a file, and moves on to a later name only if that file still
/// exists. So the earlier ones are emptied.
fs::path successor_in(const fs::path& folder) {
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kPrefix) && name.ends_with(kSuffix)) fs::resize_file(entry, 0);
  }
  return folder / cat(kPrefix, fixed(now(), 6), kSuffix);
}

}  // namespace

EventFile::EventFile(const fs::path& metrics) : file_(successor_in(metrics.parent_path())) {
  double time = now();
  // At a start, TensorBoard forgets the steps that it has read.
  file_.write(record(time, 0, field(kEventFileVersion, "brain.Event:2")) +
              record(time, 0, field(kEventSessionLog, {kSessionStatus, kStart})));
  try {
    // The log has no clock times, so its steps are laid end to end, up to now.
    read_log(metrics, [&](const JsonRow& row) { time -= row.value.value("time/step", 0.0); });
    if (const Json start = starting_metrics(metrics.parent_path()); !start.is_null())
      file_.write(record_of(start, time));
    read_log(metrics, [&](const JsonRow& row) {
      time += row.value.value("time/step", 0.0);
      file_.write(record_of(row.value, time));
    });
  } catch (const UserError& error) {
    log::warning("TensorBoard will lack earlier steps: ", error.what());
  }
}

void EventFile::write(const Json& row) { file_.write(record_of(row, now())); }

}  // namespace stitch
