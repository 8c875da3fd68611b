#pragma once

#include "common/json.h"
#include "config/section.h"

namespace stitch {

enum class DeviceChoice { automatic, cuda, cpu };
enum class DtypeChoice { automatic, bf16, fp32 };

struct LoraOptions {
  Section section;
  int64_t rank =
      section.integer("rank", 16, at_least(0), "The rank of a new adapter. 0: train every weight.");
  double alpha = section.number("alpha", 16, above(0), "A new adapter's output is scaled by alpha / rank.");
  std::vector<std::string> targets =
      section.texts("targets",
                    "The layers that a new adapter covers, such as q_proj. Empty: all linear layers, but in "
                    "a mixture not the routed experts, which are named experts.");
};

struct ModelOptions {
  Section section;
  std::string path =
      section.as(kByNode | kShapesReplies).path("path", "", "A Hugging Face folder or hub name.");
  std::string shape =
      section.as(kByNode | kShapesReplies)
          .path("shape", "",
                "Instead of a path: random weights of a named shape, such as qwen3-8b, or of a config.json.");
  std::string tokenizer =
      section.as(kByNode).path("tokenizer", "", "A folder or hub name. Empty: the model's own.");
  std::map<std::string, std::string> chat_template_args =
      section.as(kShapesReplies)
          .table("chat_template_args", "Passed to the chat template, such as enable_thinking: false.");
  std::string adapter =
      section.as(kByNode | kShapesReplies)
          .path("adapter", "",
                "A PEFT LoRA adapter to start from, as a folder or hub name. It keeps its own settings.");
  DeviceChoice device =
      section.as(kFreeOnResume)
          .choice<DeviceChoice>("device", {"auto", "cuda", "cpu"},
                                "Where the policy runs; auto is cuda where there is a GPU.");
  std::vector<int64_t> devices =
      section.as(kByNode | kFreeOnResume)
          .integers("devices", at_least(0),
                    "The GPUs that a node's ranks take, in order. Empty: all but sandbox.devices.");
  int64_t tensor_parallel =
      section.as(kFreeOnResume)
          .integer("tensor_parallel", 1, at_least(1),
                   "Split the model over this many neighbouring ranks of a node, in train, sft and eval.");
  DtypeChoice dtype = section.choice<DtypeChoice>(
      "dtype", {"auto", "bf16", "fp32"},
      "Of activations and frozen weights; auto is bf16 on a GPU. Trained weights are always fp32.");
  LoraOptions lora{section / "lora"};
};

}  // namespace stitch
