// Counts the elements that PyTorch's operators are given, on all threads, for python/stitch/runner/census.py.

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

namespace {

enum class Kind { transparent, view, counted };

struct Entry {
  Kind kind = Kind::transparent;
  int64_t elements = 0;
};

// PyTorch's callbacks are plain functions, so their state is global.
struct Census {
  std::mutex mutex;
  std::unordered_map<const char*, Entry> entries;  ///< By the name in an operator's schema, which lasts.
  std::string text;
  at::CallbackHandle callback = at::INVALID_CALLBACK_HANDLE;
};

Census& census() {
  static Census instance;
  return instance;
}

/// The operator that this thread is in. Those that it calls are part of it.
const at::RecordFunction*& enclosing() {
  thread_local const at::RecordFunction* record = nullptr;
  return record;
}

/// One that is made of others is seen through, as the tracer does.
Kind kind_of(const c10::OperatorName& name) {
  const auto found = c10::Dispatcher::singleton().findOp(name);
  if (!name.name.starts_with("aten::") || !found || !found->hasSchema() ||
      found->hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) {
    return Kind::transparent;
  }
  const auto& results = found->schema().returns();
  const c10::AliasInfo* alias = results.empty() ? nullptr : results.front().alias_info();
  return alias != nullptr && !alias->isWrite() ? Kind::view : Kind::counted;
}

int64_t largest_in(const c10::IValue& value) {
  int64_t largest = value.isTensor() && value.toTensor().defined() ? value.toTensor().numel() : 0;
  if (!value.isList()) return largest;
  for (const c10::IValue& part : value.toListRef()) largest = std::max(largest, largest_in(part));
  return largest;
}

std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& record) {
  if (enclosing() != nullptr) return nullptr;
  const std::lock_guard lock(census().mutex);
  auto entry = census().entries.find(record.name());
  if (entry == census().entries.end()) {
    const auto name = record.operator_name();
    if (!name) return nullptr;
    entry = census().entries.emplace(record.name(), Entry{kind_of(*name)}).first;
  }
  if (entry->second.kind != Kind::transparent) enclosing() = &record;
  if (entry->second.kind != Kind::counted) return nullptr;
  int64_t largest = 0;
  for (const c10::IValue& input : record.inputs()) largest = std::max(largest, largest_in(input));
  entry->second.elements += largest;
  return nullptr;
}

void leave(const at::RecordFunction& record, at::ObserverContext* /*context*/) {
  if (enclosing() == &record) enclosing() = nullptr;
}

}  // namespace

extern "C" __attribute__((visibility("default"))) void stitch_start_census() {
  at::enableRecordFunction(true);
  census().callback = at::addGlobalCallback(
      at::RecordFunctionCallback(enter, leave).needsInputs(true).scopes({at::RecordScope::FUNCTION}));
  at::getStepCallbacksUnlessEmpty(
      at::RecordScope::FUNCTION);  // Or the first operator would pay for the change.
}

/// Returns a JSON object of the counts by name, which lasts until the next call.
extern "C" __attribute__((visibility("default"))) const char* stitch_stop_census() {
  at::removeCallback(census().callback);
  const std::lock_guard lock(census().mutex);
  std::map<std::string, int64_t> counts;
  for (auto& [name, entry] : census().entries) {
    if (entry.elements > 0) counts[name + sizeof("aten::") - 1] += std::exchange(entry.elements, 0);
  }
  std::string& text = census().text = "{";
  for (const auto& [name, elements] : counts) {
    text += (text.size() > 1 ? ",\"" : "\"") + name + "\":" + std::to_string(elements);
  }
  return (text += '}').c_str();
}
