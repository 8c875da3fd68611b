#include "trainer/backlog.h"

#include "rollout/rollout_table.h"

namespace stitch {
namespace {

Json store(const Group& group) {
  Json stored = sample_row(group.asked.prompt);
  for (const char* key : {"version", "split"}) stored.erase(key);
  for (const char* key : {"program", "feedback", "speedup"}) {
    if (const Json value = stored.value(key, Json()); stored.erase(key) > 0) stored["earlier"][key] = value;
  }
  stored.update({{"tokens", group.asked.tokens}, {"shortened", group.asked.shortened}});
  for (const Sample& sample : group.samples)
    stored["replies"].push_back({{"tokens", sample.tokens}, {"cut_off", sample.cut_off}});
  return stored;
}

Group group_in(Json stored) {
  stored.update(stored.value("earlier", Json::object()));
  Group group{{prompt_in(stored), stored.at("tokens"), stored.at("shortened")}};
  for (const Json& reply : stored.at("replies"))
    group.samples.push_back({.tokens = reply.at("tokens"), .cut_off = reply.at("cut_off")});
  return group;
}

}  // namespace

std::pair<Json, at::Tensor> store_backlog(const Backlog& backlog, int64_t route_width) {
  Json rounds = Json::array();
  std::vector<at::Tensor> tables{rollout_table({}, route_width)};
  for (const auto& [round, sampled_in, skipped] : backlog) {
    tables.push_back(rollout_table(round.groups, route_width));
    Json stored{{"label", round.key.label},
                {"seed", round.key.seed},
                {"sampled_in", sampled_in},
                {"skipped", skipped},
                {"rows", tables.back().size(0)}};
    for (const Group& group : round.groups) stored["groups"].push_back(store(group));
    rounds.push_back(std::move(stored));
  }
  return {std::move(rounds), at::cat(tables)};
}

Backlog resume_backlog(const Json& rounds, const at::Tensor& table, Collector& collector) {
  Backlog backlog;
  int64_t first = 0;
  for (const Json& stored : rounds) {
    std::vector<Group> groups;
    for (const Json& group : stored.at("groups")) groups.push_back(group_in(group));
    const int64_t end = first + stored.at("rows").get<int64_t>();
    take_rollouts(groups, table.slice(0, std::exchange(first, end), end));
    backlog.push_back({collector.resume(std::move(groups), {stored.at("label"), stored.at("seed")}),
                       stored.at("sampled_in"), stored.at("skipped")});
  }
  return backlog;
}

}  // namespace stitch
