#include "rollout/engine/stepper.h"

#include <bit>

#include "model/device.h"

namespace stitch {
namespace {

constexpr int kNotForced = -1;

/// Few sizes of batch have a graph. Rows up to the next cost little, since a step is bound by memory.
int64_t graph_rows(int64_t rows) {
  const int64_t step = rows <= 32 ? 8 : rows <= 64 ? 16 : 32;
  return (rows + step - 1) / step * step;
}

}  // namespace

Stepper::Stepper(const Network& network, DrawSettings settings, int64_t most_rows, int64_t pages,
                 int64_t states)
    : network_(network),
      settings_(settings),
      most_rows_(graph_rows(most_rows)),
      cache_(network, pages, states),
      attention_(network.decoder, most_rows_, pages),
      inputs_(at::zeros({kInputs, most_rows_}, at::dtype(at::kInt).device(network.decoder.device()))),
      outputs_(inputs_.new_zeros({2, most_rows_})),
      states_(inputs_.new_zeros({most_rows_}, at::kLong)),
      uses_graphs_(attention_.is_fused()) {
  if (const Architecture& model = network.decoder.architecture(); model.route_width() > 0) {
    routes_ = inputs_.new_empty({most_rows_, model.layers, model.experts.chosen}, at::kShort);
    uses_graphs_ =
        uses_graphs_ && is_hopper(inputs_.device());  // Elsewhere, grouped products wait for the device.
  }
}

void Stepper::step(int64_t rows) const {
  const auto inputs = inputs_.narrow(1, 0, rows).unbind();
  const auto outputs = outputs_.narrow(1, 0, rows).unbind();
  const DecodeStep step{network_.decoder.rotation(inputs[kPosition]),
                        {inputs[kSlot], states_.narrow(0, 0, rows)},
                        inputs[kLength],
                        attention_};
  const at::Tensor routes = routes_.defined() ? routes_.narrow(0, 0, rows).fill_(kNoRoute) : routes_;
  const Stream last = network_.forward(outputs[0], routes,
                                       [&](int64_t layer, const Mixer& mixer, const at::Tensor& projected) {
                                         return Mixed{mixer.step(projected, step, cache_.layer(layer))};
                                       });
  draw_tokens(network_.logits(last.normed), settings_, inputs[kUniform].view(at::kFloat), inputs[kForced],
              outputs[0], outputs[1].view(at::kFloat));
}

std::vector<Stepper::Row> Stepper::rows_of(const Burst& burst, std::span<const ReplyWriter> writers) {
  std::vector<Row> rows;
  size_t reply = 0;
  for (const PagedGroup& group : burst.groups) {
    for (const PagedReply& own : group.replies) {
      const ReplyWriter& writer = writers[burst.replies[reply]];
      for (int64_t ahead = 0; ahead <= own.drafted; ++ahead) {
        rows.push_back({reply, &writer, &own, group.prompt.tokens, ahead,
                        ahead == 0 ? writer.last_token() : burst.drafts[reply][ahead - 1]});
      }
      ++reply;
    }
  }
  return rows;
}

at::Tensor Stepper::inputs_for(int64_t steps, std::span<const Row> rows) const {
  static_assert(kScratchSlot == 0);  // For the rows that only fill up a graph.
  at::Tensor all = at::zeros({steps, kInputs, most_rows_}, at::kInt);
  auto words = all.accessor<int, 3>();
  for (int64_t column = 0; column < std::ssize(rows); ++column) {
    const Row& row = rows[column];
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t ahead = row.ahead + step;
      const int64_t place = std::ssize(row.writer->rollout().sequence.reply) + ahead;
      words[step][kPosition][column] = static_cast<int>(row.shared_tokens + place);
      words[step][kLength][column] = static_cast<int>(std::min(place + 1, row.own->tokens));
      words[step][kSlot][column] = place < row.own->tokens ? slot_of(*row.own, place) : kScratchSlot;
      words[step][kForced][column] = static_cast<int>(row.writer->forced_token(ahead).value_or(kNotForced));
      words[step][kUniform][column] = std::bit_cast<int>(row.writer->uniform(ahead));
    }
  }
  return all;
}

std::vector<std::vector<Drawn>> Stepper::run(const Burst& burst, std::span<const ReplyWriter> writers,
                                             const std::function<void()>& meanwhile) {
  cache_.prepare(burst);
  const std::vector<Row> all = rows_of(burst, writers);
  const int64_t rows = std::ssize(all);
  std::vector<int> last_tokens(most_rows_);
  for (int64_t row = 0; row < rows; ++row) last_tokens[row] = static_cast<int>(all[row].token);
  outputs_[0].copy_(at::tensor(last_tokens));
  std::vector<int64_t> states = burst.states;
  states.resize(most_rows_, kScratchState);
  states_.copy_(at::tensor(states));
  attention_.plan(burst.groups);
  const at::Tensor planned = inputs_for(burst.steps, all);
  const at::Tensor inputs = planned.to(inputs_.device());
  const at::Tensor outputs = outputs_.new_empty({burst.steps, 2, most_rows_});
  const int64_t width = network_.decoder.architecture().route_width();
  const at::Tensor routes = inputs_.new_empty({burst.steps, rows, width}, at::kShort);
  for (int64_t index = 0; index < burst.steps; ++index) {
    inputs_.copy_(inputs[index]);
    if (uses_graphs_) {
      graphs_.run(graph_rows(rows), [&] { step(graph_rows(rows)); });
    } else {
      step(rows);
    }
    outputs[index].copy_(outputs_);
    if (width > 0) routes[index].copy_(routes_.narrow(0, 0, rows).flatten(1));
  }

  // NCCL's watchdog times only the collectives outside graphs, so this one ends a wait for a shard that
  // hangs.
  if (uses_graphs_) network_.decoder.shard().sum(at::zeros({1}, inputs_.device()));
  meanwhile();
  const at::Tensor fetched = outputs.cpu();
  const at::Tensor fetched_routes = routes.cpu();
  const auto* route = fetched_routes.const_data_ptr<int16_t>();
  const auto asked = planned.accessor<int, 3>();
  const auto given = fetched.accessor<int, 3>();
  std::vector<std::vector<Drawn>> drawn(burst.replies.size());
  for (int64_t index = 0; index < burst.steps; ++index) {
    for (int64_t row = 0; row < rows; ++row, route += width) {
      drawn[all[row].reply].push_back({given[index][0][row],
                                       std::bit_cast<float>(given[index][1][row]),
                                       asked[index][kForced][row] != kNotForced,
                                       {route, route + width}});
    }
  }
  return drawn;
}

}  // namespace stitch
