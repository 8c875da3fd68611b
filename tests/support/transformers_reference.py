"""Writes models, and what Transformers and PEFT compute with them, for the C++ tests to match.

Usage: transformers_reference.py JOB FOLDER
"""

import copy
import functools
import json
import sys
import warnings
from pathlib import Path

import peft
import torch
import transformers
from safetensors.torch import save_file

TEMPERATURE = 0.7
SHAPE = dict(
    vocab_size=97,
    hidden_size=48,
    intermediate_size=80,
    num_hidden_layers=2,
    num_attention_heads=6,
    num_key_value_heads=2,
    max_position_embeddings=256,
)
SHORT = {"original_max_position_embeddings": 64, "rope_theta": 500.0, "factor": 4.0}
EXPERTS = dict(num_experts=6, num_experts_per_tok=2, moe_intermediate_size=24)
SHARED = {k: v for k, v in SHAPE.items() if k != "intermediate_size"} | dict(
    shared_expert_intermediate_size=40
)
HYBRID = dict(
    num_hidden_layers=3,
    layer_types=["linear_attention", "full_attention", "linear_attention"],
    head_dim=16,
    linear_num_key_heads=2,
    linear_num_value_heads=4,
    linear_key_head_dim=16,
    linear_value_head_dim=8,
)
PUBLISHED_HEADS = dict(linear_key_head_dim=128, linear_value_head_dim=128)  # Which the kernels take.
VISION = dict(
    depth=1, hidden_size=16, intermediate_size=16, num_heads=2, out_hidden_size=48, num_position_embeddings=4
)
CONFIGS = {
    "qwen3": lambda: transformers.Qwen3Config(**SHAPE, head_dim=16),
    "qwen3_tied_yarn": lambda: transformers.Qwen3Config(
        **SHAPE, head_dim=16, tie_word_embeddings=True, rope_parameters={"rope_type": "yarn", **SHORT}
    ),
    "qwen2_linear": lambda: transformers.Qwen2Config(
        **SHAPE, rope_parameters={"rope_type": "linear", "factor": 2.0, "rope_theta": 1e6}
    ),
    "llama3_biased": lambda: transformers.LlamaConfig(
        **SHAPE,
        attention_bias=True,
        mlp_bias=True,
        rope_parameters={"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **SHORT},
    ),
    "qwen3_moe": lambda: transformers.Qwen3MoeConfig(**SHAPE, **EXPERTS, norm_topk_prob=True),
    "qwen3_moe_stacked": lambda: transformers.Qwen3MoeConfig(**SHAPE, **EXPERTS, mlp_only_layers=[0]),
    "qwen3_5_text": lambda: transformers.Qwen3_5TextConfig(
        **SHAPE | HYBRID, tie_word_embeddings=True, rope_parameters={"rope_type": "yarn", **SHORT}
    ),
    "qwen3_5": lambda: transformers.Qwen3_5Config(text_config=SHAPE | HYBRID, vision_config=VISION),
    "qwen3_5_wide": lambda: transformers.Qwen3_5TextConfig(**SHAPE | HYBRID | PUBLISHED_HEADS),
    "qwen3_5_moe_text": lambda: transformers.Qwen3_5MoeTextConfig(**SHARED | HYBRID | EXPERTS),
    "qwen3_5_moe": lambda: transformers.Qwen3_5MoeConfig(
        text_config=SHARED | HYBRID | EXPERTS, vision_config=VISION
    ),
    "qwen3_5_moe_stacked": lambda: CONFIGS["qwen3_5_moe"](),
}


STACKS = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]
TEXT_LAYERS = r".*language_model.*(_proj|in_proj_\w+|shared_expert_gate)"
ADAPTERS = {
    "qwen2_linear": {"target_modules": ["q_proj", "down_proj"], "use_rslora": True},
    "qwen3_moe_stacked": {"target_modules": ["q_proj"]},
    "qwen3_5": {"target_modules": TEXT_LAYERS},
    "qwen3_5_moe": {"target_modules": TEXT_LAYERS},
    "qwen3_5_moe_stacked": {"target_modules": ["in_proj_z"], "target_parameters": STACKS},
}


def random_model(name):
    """No norm is 1 and no bias 0, so that leaving one out shows."""
    config = CONFIGS[name]()
    kind = (
        transformers.AutoModelForImageTextToText
        if hasattr(config, "vision_config")
        else transformers.AutoModelForCausalLM
    )
    model = kind.from_config(config)
    for key, parameter in model.named_parameters():
        is_centred = "qwen3_5" in name and "linear_attn" not in key
        # With this dt_bias, a recurrent state lasts for more than a chunk.
        parameter.data.normal_(-4.0 if "dt_bias" in key else float("norm" in key and not is_centred), 0.15)
        parameter.requires_grad_("visual" not in key)
    return model.eval()


def with_adapter(model, **settings):
    adapted = peft.get_peft_model(model, peft.LoraConfig(r=4, lora_alpha=6, **settings))
    for key, parameter in adapted.named_parameters():
        if "lora_B" in key:
            parameter.data.normal_(0, 0.03)
    return adapted.eval()


def sequences(lengths):
    """For each prompt length, a prompt with a reply of each of its reply lengths."""
    rows = []
    for prompt_length, reply_lengths in lengths:
        prompt = torch.randint(97, (prompt_length,)).tolist()
        rows += [{"prompt": prompt, "reply": torch.randint(97, (n,)).tolist()} for n in reply_lengths]
    return rows


def distribution(model, row):
    logits = model(torch.tensor([row["prompt"] + row["reply"]])).logits[0, len(row["prompt"]) - 1 : -1]
    return (logits.float() / TEMPERATURE).log_softmax(-1)


def logprobs(model, row):
    return distribution(model, row).gather(1, torch.tensor(row["reply"])[:, None])[:, 0]


def trained(model):
    """By Stitch's names."""
    names = {
        "base_model.model.": "",
        ".default": "",
        ".language_model": "",
        "experts.base_layer.lora": "experts.gate_up_proj.lora",
        "experts.lora": "experts.down_proj.lora",
    }
    return {
        functools.reduce(lambda key, pair: key.replace(*pair), names.items(), key): parameter
        for key, parameter in model.named_parameters()
        if parameter.requires_grad
    }


def write_expected(folder, tensors, facts):
    folder.mkdir(parents=True, exist_ok=True)
    save_file(
        {key: value.detach().contiguous() for key, value in tensors.items()}, folder / "expected.safetensors"
    )
    (folder / "expected.json").write_text(json.dumps(facts))


def gradient(model):
    return torch.cat([parameter.grad.flatten().float() for parameter in trained(model).values()])


def relative_error(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()


def write_pass(model, folder, with_bf16=False):
    """One forward and backward pass, on the mean negative log-probability."""
    rows = sequences([(21, [9, 1, 14]), (1, [5]), (70, [33, 2]), (3, [130, 64])])
    scores = torch.cat([logprobs(model, row) for row in rows])
    rounded = copy.deepcopy(model).bfloat16() if with_bf16 else None
    (-scores.mean()).backward()
    with torch.no_grad():
        tensors = {
            "logits": model(torch.tensor([rows[0]["prompt"]])).logits[0],
            "logprobs": scores,
            "entropies": torch.cat(
                [-(d.exp() * d).sum(1) for d in (distribution(model, row) for row in rows)]
            ),
        }
    facts = {"rows": rows}
    if with_bf16:
        in_bf16 = torch.cat([logprobs(rounded, row) for row in rows])
        (-in_bf16.mean()).backward()
        pairs = [(in_bf16, scores), (gradient(rounded), gradient(model))]
        facts["bf16_errors"] = [relative_error(*pair) for pair in pairs]
    write_expected(folder, tensors | {key: value.grad for key, value in trained(model).items()}, facts)


def add_draft_weights(folder):
    name = "mtp.layers.0.mlp.experts.0.down_proj.weight"
    save_file({name: torch.ones(2, 2)}, folder / "model-draft.safetensors")
    index = json.loads((folder / "model.safetensors.index.json").read_text())
    index["weight_map"][name] = "model-draft.safetensors"
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def shapes(out):
    for name in CONFIGS:
        model = random_model(name)
        model.save_pretrained(
            out / name / "model", max_shard_size="60KB", save_original_format="stacked" not in name
        )
        if hasattr(model.config, "vision_config"):
            add_draft_weights(out / name / "model")
            (out / name / "model/preprocessor_config.json").write_text("{}")
        write_pass(model, out / name / "full", with_bf16=True)
        adapted = with_adapter(model, **ADAPTERS.get(name, {"target_modules": "all-linear"}))
        adapted.save_pretrained(out / name / "lora")
        write_pass(adapted, out / name / "lora", with_bf16=True)

    # As Transformers 4 wrote it, which is how the published Llama models come.
    file = out / "llama3_biased" / "model" / "config.json"
    config = json.loads(file.read_text())
    config["rope_scaling"] = config.pop("rope_parameters")
    config["rope_theta"] = config["rope_scaling"].pop("rope_theta")
    file.write_text(json.dumps(config))


def read_back(out):
    """What Transformers and PEFT make of the models and adapters that Stitch has written."""
    warnings.filterwarnings("error", "Found missing adapter keys")
    job = json.loads((out / "job.json").read_text())
    results = {}
    for name, (folder, adapter) in job["models"].items():
        is_nested = hasattr(transformers.AutoConfig.from_pretrained(folder), "vision_config")
        kind = transformers.AutoModelForImageTextToText if is_nested else transformers.AutoModelForCausalLM
        model, loading = kind.from_pretrained(folder, output_loading_info=True)
        assert not loading["missing_keys"], loading
        if adapter:
            model = peft.PeftModel.from_pretrained(model, adapter)
        results[name] = logprobs(model.eval(), job["row"])
    write_expected(out, results, {})


def pretrained(out, name):
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    except OSError:
        return
    adapted = with_adapter(model, target_modules="all-linear")
    adapted.save_pretrained(out)
    write_pass(adapted, out)
    chat = [{"role": "user", "content": "Write a CUDA kernel für ReLU."}]
    prompt = transformers.AutoTokenizer.from_pretrained(name).apply_chat_template(
        chat, add_generation_prompt=True, return_dict=False
    )
    (out / "chat.json").write_text(json.dumps({"content": chat[0]["content"], "tokens": prompt}))


def grpo(out):
    """Two steps of two mini-batches of two groups, one reply at a time, written from the formula."""
    model = random_model("qwen3")
    model.save_pretrained(out / "model")
    model = with_adapter(model, target_modules="all-linear")
    model.save_pretrained(out / "lora")
    reference = copy.deepcopy(model).requires_grad_(False)
    parameters = list(trained(model).values())
    optimiser = torch.optim.AdamW(parameters, lr=0.02, eps=1e-3, weight_decay=0.1)
    rows = sequences([(12, [4, 9, 2]), (5, [7, 3, 11]), (8, [6, 6, 1]), (9, [2, 10, 5])])
    for row in rows:
        row["advantage"] = torch.randn(()).item()

    steps = []
    for _ in range(2):
        with torch.no_grad():
            old = [logprobs(model, row) for row in rows]
        losses, norms, clipped = [], [], 0
        for batch in (range(6), range(6, 12)):
            loss = 0
            for i in batch:
                now, advantage = logprobs(model, rows[i]), rows[i]["advantage"]
                ratio, gap = (now - old[i]).exp(), logprobs(reference, rows[i]) - now
                objective = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.28) * advantage)
                clipped += (objective < ratio * advantage).sum().item()
                loss = loss + (0.5 * (gap.exp() - gap - 1) - objective).mean() / len(batch)
            optimiser.zero_grad()
            loss.backward()
            losses.append(loss.item())
            norms.append(torch.nn.utils.clip_grad_norm_(parameters, 1.0).item())
            optimiser.step()
        tokens = sum(len(row["reply"]) for row in rows)
        steps.append({"loss": sum(losses) / 2, "grad_norm": sum(norms) / 2, "clip_rate": clipped / tokens})
    write_expected(out, trained(model), {"rows": rows, "steps": steps})


if __name__ == "__main__":
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
