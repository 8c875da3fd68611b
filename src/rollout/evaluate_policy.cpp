#include "rollout/evaluate_policy.h"

#include "rollout/node_workers.h"
#include "rollout/policy_evaluator.h"

namespace stitch {
std::optional<EvalResult> evaluate_policy(const Config& given) {
  Config config = given;
  if (detect_launch().size == 1)
    config.model.tensor_parallel = 1;  // A split run's settings also serve one GPU.
  std::optional<EvalResult> evaluated;
  SandboxInfo sandbox;
  run_as_rank(config, [&](const Rank& rank, Heartbeats& /*heartbeats*/) {
    const std::vector<Prompt> prompts = prompts_for_model(config);
    NodeWorkers workers(config);
    const Coder coder(config, rank);
    Collector collector(config, coder, workers.addresses(coder.ranks()));
    const PolicyEvaluator evaluator(config, prompts, collector);
    const PolicyReport report = evaluator.measure();
    if (!coder.ranks().is_first()) return;
    evaluated = evaluator.result_of(report, Json::object());
    sandbox = collector.scorer().sandbox();
  });
  if (evaluated) add_benchmark(*evaluated, config, sandbox);
  return evaluated;
}

}  // namespace stitch
