"""The baselines of `stitch bench decode` and `update`: Transformers and PEFT, with random weights.

It takes the benchmark's name as its argument and a Job as a line of JSON, and prints a line of figures.
"""

import contextlib
import gc
import json
import os
import sys
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import peft
import torch
import transformers

WARM_UP_STEPS = 8
CHECKED_ROWS = 8
TIMED_UPDATES = 2
CLIP = (0.8, 1.28)


@dataclass
class Job:
    config: dict[str, Any]
    embedding_deviation: float
    device: str
    half: bool
    compile: bool
    groups: int
    replies: int
    prompt_tokens: int
    reply_tokens: int
    steps: int
    temperature: float
    top_k: int
    top_p: float
    rank: int
    adapter: dict[str, Any]
    kl: float

    def model(self, half: bool) -> Any:
        config = transformers.AutoConfig.for_model(**self.config)
        with torch.device(self.device):
            model = transformers.AutoModelForCausalLM.from_config(
                config, dtype=torch.bfloat16 if half else torch.float32
            )
        torch.nn.init.normal_(model.get_input_embeddings().weight, std=self.embedding_deviation)
        return model

    def tokens(self, length: int) -> torch.Tensor:
        return torch.randint(
            self.config["vocab_size"], (self.groups * self.replies, length), device=self.device
        )

    def now(self) -> float:
        if self.device != "cpu":
            torch.cuda.synchronize()
        return perf_counter()


def logprobs_of(logits: torch.Tensor, targets: torch.Tensor, temperature: float) -> torch.Tensor:
    tempered = logits.float() / temperature
    return tempered.gather(2, targets[..., None])[..., 0] - tempered.logsumexp(2)


@torch.no_grad()
def decode(job: Job) -> dict[str, Any]:
    """`generate` with a static cache. The adapter counts as merged, so that it costs nothing."""
    model = job.model(job.half).eval()
    ends: list[float] = []

    def note_step(tokens: torch.Tensor, scores: object) -> torch.Tensor:
        ends.append(job.now())
        return torch.zeros(len(tokens), dtype=torch.bool, device=tokens.device)

    prompts = job.tokens(job.prompt_tokens + max(job.reply_tokens - job.steps // 2 - WARM_UP_STEPS, 0))
    model.generation_config = transformers.GenerationConfig(
        max_new_tokens=WARM_UP_STEPS + job.steps,
        do_sample=True,
        temperature=job.temperature,
        top_k=job.top_k,
        top_p=job.top_p,
        cache_implementation="static",
        disable_compile=not job.compile,
        output_logits=True,
        return_dict_in_generate=True,
    )
    made = model.generate(prompts, attention_mask=torch.ones_like(prompts), stopping_criteria=[note_step])

    sequences = made.sequences[:CHECKED_ROWS]
    cached = torch.stack([logits[:CHECKED_ROWS] for logits in made.logits[-job.steps :]], 1)
    whole = torch.cat(
        [model(row[None, :-1], use_cache=False, logits_to_keep=job.steps).logits for row in sequences]
    )
    first, second = (logprobs_of(x, sequences[:, -job.steps :], job.temperature) for x in (cached, whole))
    return {
        "seconds": (ends[-1] - ends[-1 - job.steps]) / job.steps,
        "sampler_gap": float((first - second).abs().mean()),
    }


class Updater:
    """GRPO's update with float32 trained weights under autocast, as TRL's trainer does it."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._base = self._model = job.model(job.half and job.rank > 0)
        self._reference = job.model(job.half) if job.kl > 0 and job.rank == 0 else None
        if job.rank > 0:
            settings = peft.LoraConfig(**job.adapter)
            self._model = peft.get_peft_model(self._base, settings)
            for name, parameter in self._model.named_parameters():
                if "lora_B" in name:
                    torch.nn.init.normal_(parameter, std=0.002)
        self._model.train()
        self._trained = [parameter for parameter in self._model.parameters() if parameter.requires_grad]
        self._optimiser = torch.optim.AdamW(self._trained, lr=1e-6, fused=True)
        self._sequences = job.tokens(job.prompt_tokens + job.reply_tokens)
        self._logprobs_of = torch.compile(logprobs_of, dynamic=False, disable=not job.compile)
        if job.compile:
            torch._dynamo.config.recompile_limit = 64
            for layer in self._base.model.layers:
                layer.forward = torch.compile(layer.forward, dynamic=False)

    def seconds(self, rows: int, checkpointing: bool) -> float | None:
        """Of one update in micro-batches of this many replies; None if that does not fit."""
        if checkpointing:
            self._base.gradient_checkpointing_enable({"use_reentrant": False})
        with contextlib.suppress(torch.OutOfMemoryError):
            self._update(rows)
            start = self._job.now()
            for _ in range(TIMED_UPDATES):
                self._update(rows)
            return (self._job.now() - start) / TIMED_UPDATES
        self._optimiser.zero_grad()
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        return None

    def _logprobs(self, model: Any, batch: torch.Tensor) -> torch.Tensor:
        job = self._job
        with torch.autocast(batch.device.type, torch.bfloat16, enabled=job.half):
            logits = model(input_ids=batch, use_cache=False, logits_to_keep=job.reply_tokens + 1).logits
        return self._logprobs_of(logits[:, :-1], batch[:, -job.reply_tokens :], job.temperature)

    @torch.no_grad()
    def _reference_logprobs(self, batch: torch.Tensor) -> torch.Tensor:
        if self._reference is not None:
            return self._logprobs(self._reference, batch)
        with self._model.disable_adapter():
            return self._logprobs(self._model, batch)

    def _update(self, rows: int) -> None:
        kl = self._job.kl
        for batch in self._sequences.split(rows):
            reference = self._reference_logprobs(batch) if kl > 0 else None
            logprobs = self._logprobs(self._model, batch)
            advantages = torch.rand_like(logprobs[:, :1]) - 0.5
            ratio = (logprobs - logprobs.detach()).exp()
            loss = -torch.minimum(ratio * advantages, ratio.clamp(*CLIP) * advantages)
            if reference is not None:
                loss = loss + kl * ((reference - logprobs).expm1() - (reference - logprobs))
            (loss.mean(1).sum() / len(self._sequences)).backward()
        torch.nn.utils.clip_grad_norm_(self._trained, 1)
        self._optimiser.step()
        self._optimiser.zero_grad()


def activation_bytes(job: Job) -> int:
    """An estimate for one sequence, which saves compiling for micro-batches that cannot fit."""
    config = job.config
    experts = config.get("num_experts_per_tok", 0) * config.get("moe_intermediate_size", 0)
    layer = 16 * config["hidden_size"] + 7 * (experts or config["intermediate_size"])
    tokens = job.prompt_tokens + job.reply_tokens
    return int(tokens * layer * config["num_hidden_layers"] + 8 * job.reply_tokens * config["vocab_size"])


def update(job: Job) -> dict[str, Any]:
    """With the largest micro-batch that fits, up to a group, and with checkpointing only if none does."""
    updater = Updater(job)
    room = torch.cuda.mem_get_info()[0] // activation_bytes(job) if job.device != "cpu" else job.replies
    sizes = [rows for rows in range(job.replies, 0, -1) if job.replies % rows == 0 and rows <= max(room, 1)]
    for rows, checkpointing in [*((rows, False) for rows in sizes), (1, True)]:
        if (seconds := updater.seconds(rows, checkpointing)) is not None:
            return {"seconds": seconds, "micro_batch_replies": rows, "checkpointing": checkpointing}
    sys.exit("Transformers does not fit the GPU, even with checkpointing")


if __name__ == "__main__":
    os.environ.pop("TORCH_CUDNN_SDPA_AVOID_RECOMPILE", None)  # Stitch sets it, and fixed shapes lose by it.
    given = Job(**json.loads(input()))
    with contextlib.redirect_stdout(sys.stderr):
        figures = {"decode": decode, "update": update}[sys.argv[1]](given)
    if given.device != "cpu":
        figures["peak_gb"] = torch.cuda.max_memory_allocated() / 1e9
    print(
        json.dumps(
            figures | {"compiled": given.compile and (given.device != "cpu" or sys.argv[1] == "update")}
        )
    )
