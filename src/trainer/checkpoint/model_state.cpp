#include "trainer/checkpoint/model_state.h"

#include "trainer/checkpoint/checkpoints.h"

namespace stitch {

double ModelState::bytes() const { return 3 * sizeof(float) * parameter_count(policy_.trained_shapes()); }

Tensors ModelState::as_stored(const std::string& file, const std::string& name,
                              const at::Tensor& whole) const {
  const Tensors own{{name, whole}};
  return file == policy_.weights_file() ? policy_.as_stored(own) : own;
}

void ModelState::for_each(Parts parts, const Visit& visit) const {
  const auto send = [&](const std::string& file, const at::Tensor& buffer) {
    for (const auto& [name, part] : rank_.replicas->is_first() ? policy_.by_name(buffer) : Tensors()) {
      const at::Tensor whole = policy_.decoder().shard().join(name, part);
      if (rank_.ranks->is_first())
        visit(file,
              as_stored(file, name, whole.to(at::kCPU, at::kFloat, /*non_blocking=*/false, /*copy=*/true)));
    }
    rank_.ranks->barrier();  // A wait for the disk belongs on the host.
  };
  send(policy_.weights_file(), policy_.parameters());
  if (parts == Parts::weights) return;
  const Optimiser::State& state = optimiser_.state();
  optimiser_.collect(state.mean, *rank_.replicas, std::bind_front(send, kMeanFile));
  optimiser_.collect(state.square, *rank_.replicas, std::bind_front(send, kSquareFile));
}

SavedFiles ModelState::copy(Parts parts) const {
  SavedFiles files{.texts = policy_.saved_texts()};
  for_each(parts, [&](const std::string& file, const Tensors& tensors) {
    files.tensors[file].insert(tensors.begin(), tensors.end());
  });
  return files;
}

void ModelState::write(const fs::path& folder, Parts parts) const {
  std::map<std::string, SafetensorsWriter> writers;
  for_each(parts, [&](const std::string& file, const Tensors& tensors) {
    if (!writers.contains(file)) {
      std::vector<Tensors> outlines;
      for (const auto& [name, shape] : policy_.trained_shapes())
        outlines.push_back(as_stored(file, name, at::empty({}).expand(shape)));
      writers.try_emplace(file, folder / file, outlines);
    }
    writers.at(file).write(tensors);
  });
  for (auto& [file, writer] : writers) writer.sync();
  if (rank_.ranks->is_first()) SavedFiles{.texts = policy_.saved_texts()}.write(folder);
}

void ModelState::read(const fs::path& checkpoint) const {
  Collective& ranks = *rank_.ranks;
  // The other ranks add their zeros to what rank 0 has read.
  const auto receive = [&](const std::function<Policy::Source()>& open, const at::Tensor& buffer) {
    const Policy::Source source = ranks.is_first() ? open() : nullptr;
    ranks.barrier();
    policy_.fill(buffer, [&](const std::string& name, const at::Tensor& whole) {
      source ? source(name, whole) : static_cast<void>(whole.zero_());
      ranks.all_reduce(whole);
    });
  };
  receive([&] { return policy_.weights_in(checkpoint); }, policy_.parameters());
  const Optimiser::State& state = optimiser_.state();
  for (const auto& moment :
       {std::pair(checkpoint / kMeanFile, state.mean), {checkpoint / kSquareFile, state.square}}) {
    const auto open = [&] { return policy_.values_in(read_safetensors(moment.first), moment.first); };
    optimiser_.spread([&](const at::Tensor& buffer) { receive(open, buffer); }, moment.second);
  }
}

}  // namespace stitch
