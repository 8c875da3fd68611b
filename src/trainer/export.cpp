#include "trainer/export.h"

#include "common/log.h"
#include "common/model_file_names.h"
#include "model/device.h"
#include "model/files/merge.h"
#include "model/logprobs.h"
#include "rollout/policy_evaluator.h"
#include "tasks/provenance.h"

namespace stitch {
namespace {

constexpr double kMostRounding = 0.5;
constexpr size_t kProbePrompts = 8;
constexpr int64_t kProbeTokens = 128;  // Of each reply.

std::string base_of(const ModelOptions& options) {
  if (!options.shape.empty()) options.section.reject("shape", "random weights cannot be exported");
  if (!options.path.empty()) return options.path;
  const fs::path file = fs::path(options.adapter) / "adapter_config.json";
  const Json base = fs::exists(file) ? read_json(file).value("base_model_name_or_path", Json()) : Json();
  if (!base.is_string())
    options.section.reject("path", "name the base model, or as model.adapter a folder that names it");
  return base;
}

std::vector<Sequence> probe_replies(const Config& config, const Coder& coder) {
  const SandboxInfo sandbox{config.sandbox.target == TargetChoice::cpu ? "cpu" : "cuda", "strict",
                            device_name(coder.device())};
  const PromptEncoder encoder({config.data.prompts, sandbox}, coder.tokenizer(),
                              config.rollout.max_prompt_tokens);
  const std::vector<Prompt> prompts =
      evaluation_prompts(load_dataset(config.data, config.run.seed), config.eval);
  const Random random = Random(config.run.seed).fork("export");
  std::vector<Request> requests;
  for (const size_t index : random.fork("order").permutation(prompts.size())) {
    if (requests.size() == kProbePrompts) break;
    if (auto encoded = encoder.encode(prompts[index]))
      requests.push_back({std::move(encoded->tokens), random.fork(index)});
  }
  if (requests.empty())
    config.rollout.section.reject("max_prompt_tokens", "every prompt is longer; raise it");
  const Sampler sampler(coder.policy().decoder(), config.rollout, coder.reply_rules(config.rollout));
  std::vector<Sequence> sequences;
  for (Rollout& rollout : sampler.sample(coder.policy().weights(), requests))
    sequences.push_back(std::move(rollout.sequence));
  return sequences;
}

at::Tensor logprobs_of(const Policy& policy, const Weights& weights, const std::vector<Sequence>& sequences,
                       const TrainOptions& options) {
  const LogprobSettings settings = logprob_settings(options, /*temperature=*/1, policy);
  return score_replies(Network(policy.decoder(), weights), sequences, settings).logprobs.cpu();
}

/// Throws UserError unless all that `out` holds is what an interrupted export has left, and returns that.
std::vector<fs::path> leftovers_in(const fs::path& out) {
  std::vector<fs::path> leftovers;
  if (!fs::exists(out)) return leftovers;
  if (!fs::is_directory(out)) throw UserError("--out: ", out.string(), " exists already");
  const auto is_own = [](const fs::directory_entry& file) {
    const std::string name = file.path().filename();
    const std::string whole = name.substr(0, name.rfind(".partial-"));
    return is_model_file(whole) || is_processor_file(whole) || whole == kProvenanceFile ||
           name == "additional_chat_templates";
  };
  for (const auto& entry : fs::directory_iterator(out)) {
    const std::string name = entry.path().filename();
    if (name == ".lock") continue;
    if (!TempDir::may_be_named(name) || !entry.is_directory() ||
        !std::all_of(fs::directory_iterator(entry), {}, is_own))
      throw UserError("--out: ", out.string(), " exists already, and holds ", name);
    leftovers.push_back(entry);
  }
  return leftovers;
}

/// Holds a new or empty folder, and leaves none behind if nothing comes of it.
class Claim {
 public:
  explicit Claim(fs::path out) : out_(std::move(out)), is_new_(!fs::exists(out_)) {
    const std::vector<fs::path> leftovers = leftovers_in(out_);
    lock_ = lock_folder("--out", out_);
    for (const fs::path& folder : leftovers) fs::remove_all(folder);
  }
  ~Claim() {
    std::error_code not_empty;
    fs::remove(out_ / ".lock", not_empty);
    if (is_new_) fs::remove(out_, not_empty);
  }

 private:
  fs::path out_;
  bool is_new_;
  Fd lock_;
};

Json distance(const at::Tensor& from, const at::Tensor& to) {
  const at::Tensor gaps = (to - from).abs();
  return {{"mean", gaps.mean().item<double>()}, {"max", gaps.max().item<double>()}};
}

}  // namespace

Json export_policy(const Config& given, const fs::path& out) {
  const Claim claim(out);
  Config config = with_overrides(given, {"eval.split=all"});
  config.model.path = base_of(config.model);
  config.rollout.max_reply_tokens = std::min(config.rollout.max_reply_tokens, kProbeTokens);
  // A new adapter changes nothing, and leaves the weights in the compute type.
  config.model.lora.rank = 1;
  std::optional<at::ScalarType> type;
  if (config.model.dtype != DtypeChoice::automatic)
    type = config.model.dtype == DtypeChoice::bf16 ? at::kBFloat16 : at::kFloat;
  config.model.dtype = DtypeChoice::automatic;

  const TempDir scratch(out);
  const fs::path& folder = scratch.path();
  const Rank rank = alone(config);
  Json report{{"version", 1}};
  std::vector<Sequence> sequences;
  at::Tensor before;
  {
    const Coder coder(config, rank);
    const Policy& policy = coder.policy();
    sequences = probe_replies(config, coder);
    before = logprobs_of(policy, policy.weights(), sequences, config.train);
    Weights base = policy.weights();
    std::erase_if(base.tensors, [](const auto& entry) {
      return entry.first.ends_with(kLoraDown) || entry.first.ends_with(kLoraUp);
    });
    base.gradients.clear();

    const Merged merged = write_merged(policy.files(), folder, type);
    SavedFiles{{}, coder.tokenizer().files()}.write(folder);
    write_file(folder / kProvenanceFile,
               dump(Provenance({policy.files().folder, policy.files().adapter}).json()) + "\n");
    report.update(
        {{"dtype", merged.type},
         {"weight_rounding_share", or_null(merged.rounding_share)},
         {"computed_in", policy.decoder().type() == at::kFloat ? "float32" : "bfloat16"},
         {"tokens", before.numel()},
         {"moved_by_adapter", distance(logprobs_of(policy, base, sequences, config.train), before)}});
    if (merged.rounding_share > kMostRounding) {
      const std::string fact =
          cat("rounding to ", merged.type, " would erase the training: its error is ",
              fixed(100 * *merged.rounding_share, 0), "% of the adapter's change of the weights");
      if (!type) {
        throw UserError(fact, ". Serve the adapter itself, as with: vllm serve ", policy.files().name,
                        " --enable-lora --max-lora-rank RANK --lora-modules coder=", given.model.adapter,
                        ". Or merge it with model.dtype=fp32, or anyway with model.dtype=bf16");
      }
      log::warning(fact);
    }
  }
  release_memory(rank.device);
  config.model.path = folder;
  config.model.adapter.clear();
  const Coder exported(config, rank);
  report["moved_by_rounding"] =
      distance(before, logprobs_of(exported.policy(), exported.policy().weights(), sequences, config.train));
  const std::vector<fs::path> files(fs::directory_iterator{folder}, {});
  for (const fs::path& file : files) fs::rename(file, out / file.filename());
  return report;
}

}  // namespace stitch
