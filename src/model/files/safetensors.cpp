#include "model/files/safetensors.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <ranges>
#include <set>

#include "common/error.h"

namespace stitch {
namespace {

constexpr std::array<std::pair<std::string_view, at::ScalarType>, 5> kTypes{{{"F32", at::kFloat},
                                                                             {"BF16", at::kBFloat16},
                                                                             {"F16", at::kHalf},
                                                                             {"F64", at::kDouble},
                                                                             {"I64", at::kLong}}};

std::shared_ptr<char> map_file(const fs::path& path, size_t size) {
  const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  void* start = fd ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd.get(), 0) : MAP_FAILED;
  if (start == MAP_FAILED) throw UserError(errno_text());
  return {static_cast<char*>(start), [size](char* bytes) { munmap(bytes, size); }};
}

Tensors parse(const fs::path& path) {
  std::error_code failure;
  const size_t size = fs::file_size(path, failure);
  if (failure) throw UserError(failure.message());
  uint64_t header_size = 0;
  if (size <= sizeof header_size) throw UserError("it is cut short, at ", size, " bytes");
  const std::shared_ptr<char> file = map_file(path, size);
  std::memcpy(&header_size, file.get(), sizeof header_size);
  const char* header = file.get() + sizeof header_size;
  if (*header != '{') throw UserError("it is no safetensors file (a Git LFS pointer, perhaps)");
  if (header_size > size - sizeof header_size) throw UserError("it is cut short, inside its header");
  const size_t data_start = sizeof header_size + header_size;

  Tensors tensors;
  const auto entries = nlohmann::json::parse(header, header + header_size);
  for (const auto& [name, entry] : entries.items()) {
    if (name == "__metadata__") continue;
    const auto type_name = entry.at("dtype").get<std::string>();
    const auto* type =
        std::find_if(kTypes.begin(), kTypes.end(), [&](auto known) { return known.first == type_name; });
    if (type == kTypes.end()) throw UserError(name, " has the unsupported type ", type_name);
    const auto shape = entry.at("shape").get<std::vector<int64_t>>();
    const auto [begin, end] = entry.at("data_offsets").get<std::array<size_t, 2>>();
    if (end > size - data_start) {
      throw UserError("it is cut short: it has ", size, " bytes, but ", name, " ends at ", data_start + end);
    }
    auto bytes = static_cast<double>(at::elementSize(type->second));  // A double cannot overflow.
    for (const int64_t extent : shape) bytes *= extent < 0 ? NAN : static_cast<double>(extent);
    if (begin > end || bytes != static_cast<double>(end - begin)) {
      throw UserError("the shape of ", name, " does not match its size");
    }
    tensors[name] = at::from_blob(
        file.get() + data_start + begin, shape, [file](void*) {}, type->second);
  }
  return tensors;
}

}  // namespace

Tensors read_safetensors(const fs::path& path) {
  try {
    return parse(path);
  } catch (const UserError& error) {
    throw UserError("cannot read ", path.string(), ": ", error.what());
  } catch (const Json::exception&) {
    throw UserError("cannot read ", path.string(), ": its header is damaged");
  }
}

Tensors read_model_tensors(const fs::path& folder) {
  const fs::path whole = folder / "model.safetensors";
  const fs::path index = folder / "model.safetensors.index.json";
  if (fs::exists(whole) || !fs::exists(index)) return read_safetensors(whole);
  std::set<std::string> shards;
  for (const Json& shard : read_json(index).value("weight_map", Json::object())) {
    if (!shard.is_string()) throw UserError(index.string(), ": weight_map must hold file names");
    shards.insert(shard.get<std::string>());
  }
  Tensors tensors;
  for (const std::string& shard : shards) tensors.merge(read_safetensors(folder / shard));
  return tensors;
}

Shapes shapes_of(const Tensors& tensors) {
  Shapes shapes;
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.sizes().vec();
  return shapes;
}

void require_shapes(const Tensors& tensors, const Shapes& shapes, const fs::path& source) {
  for (const auto& [name, shape] : shapes) {
    const auto found = tensors.find(name);
    if (found == tensors.end()) throw UserError(source.string(), " lacks the tensor ", name);
    if (found->second.sizes() != shape) {
      throw UserError(source.string(), ": ", name, " has the shape ", found->second.sizes(),
                      ", but the model needs ", at::IntArrayRef(shape));
    }
  }
}

SafetensorsWriter::SafetensorsWriter(const fs::path& path, const std::vector<Tensors>& outlines)
    : file_(path) {
  Json entries{{"__metadata__", {{"format", "pt"}}}};
  size_t offset = 0;
  for (const auto& [name, tensor] : outlines | std::views::join) {
    const at::ScalarType wanted = tensor.scalar_type();
    const auto* type =
        std::find_if(kTypes.begin(), kTypes.end(), [&](auto known) { return known.second == wanted; });
    if (type == kTypes.end()) throw Error("cannot save ", name, " of type ", wanted);
    entries[name] = {{"dtype", type->first},
                     {"shape", tensor.sizes().vec()},
                     {"data_offsets", {offset, offset + tensor.nbytes()}}};
    offset += tensor.nbytes();
  }
  std::string header = dump(entries);
  header.resize((header.size() + 7) / 8 * 8, ' ');  // Aligns the data.
  const uint64_t header_size = header.size();
  file_.write({reinterpret_cast<const char*>(&header_size), sizeof header_size});
  file_.write(header);
}

void SafetensorsWriter::write(const Tensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    const at::Tensor bytes = tensor.detach().cpu().contiguous();
    file_.write({static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes()});
  }
}

void write_safetensors(const fs::path& path, const Tensors& tensors) {
  SafetensorsWriter writer(path, {tensors});
  writer.write(tensors);
  writer.sync();
}

void SavedFiles::write(const fs::path& folder) const {
  for (const auto& [name, content] : tensors) write_safetensors(folder / name, content);
  for (const auto& [name, content] : texts) write_file_atomically(folder / name, content);
  sync_folder(folder);
}

}  // namespace stitch
