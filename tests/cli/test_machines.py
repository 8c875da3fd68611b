"""Kernels, containers, toolkits and model folders as other people have them."""

import json
import os
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from chats import TASK
from harness import ROOT, refusal, rows, stitch, write_rows
from safetensors.torch import load_file, save_file
from serving import REFERENCE, program, serving

SCORE = ["score", "--task", TASK, "--candidate", "tests/trainer/programs/fast.py"]


def library(source, file):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", file], input=source, text=True, check=True)
    return file


def test_the_first_landlock_is_not_used_since_it_forbids_moving_files(tmp_path):
    old = library((ROOT / "tests/support/old_landlock.c").read_text(), tmp_path / "old.so")
    log = stitch(
        *SCORE, "sandbox.target=cpu", launcher=["env", f"LD_PRELOAD={old}", "SPDLOG_LEVEL=debug"]
    ).stderr
    assert "containment: namespaces 1, Landlock 0" in log


def test_where_proc_is_partly_covered_the_advice_is_what_works(tmp_path):
    if subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("needs the right to mount")

    def container(more=""):
        script = f'mount -t tmpfs none /proc/driver && {more} exec "$@"'
        return [
            "unshare",
            "--mount",
            "sh",
            "-c",
            script,
            "-",
            sys.executable,
            "tests/support/without.py",
            "landlock",
        ]

    assert "mount a second /proc" in refusal(*SCORE, "sandbox.target=cpu", launcher=container())
    mended = container(f"mount -t proc proc {tmp_path} &&")
    assert "correct" in stitch(*SCORE, "sandbox.target=cpu", launcher=mended).stdout


def test_a_gpu_that_is_there_but_unusable_is_not_passed_over(stored, small_run):
    library("int cuInit(unsigned flags) { return 803; }", stored / "libcuda.so.1")
    broken = ["env", f"LD_LIBRARY_PATH={stored}"]
    for command in (["train", *small_run, "model.device=auto"], SCORE):
        assert (
            "has a GPU, but its driver gives CUDA error 803"
            in stitch(*command, launcher=broken, status=2).stderr
        )
    stitch("train", *small_run, "model.device=auto", launcher=[*broken, "CUDA_VISIBLE_DEVICES="])


def test_a_toolkit_of_another_major_version_is_refused(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").write_text("#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11.8.89'\n")
    (tmp_path / "bin/nvcc").chmod(0o755)
    message = refusal(
        *SCORE, "--build-only", "sandbox.target=cuda", launcher=["env", f"CUDA_HOME={tmp_path}"]
    )
    assert "nvcc is release 11.8, but PyTorch was built for CUDA" in message


def test_builds_find_a_modules_headers_and_know_the_native_architecture(tmp_path):
    (tmp_path / "site.h").write_text(
        "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800\n#error too old\n#endif\n"
    )
    candidate = (
        "from torch.utils.cpp_extension import load_inline\n"
        "load_inline('a', '', '#include <site.h>', extra_cuda_cflags=['-arch=native'],"
        " no_implicit_headers=True, is_python_module=False)\n"
        "from task import Model as ModelNew\n"
    )
    files = ["--input", write_rows(tmp_path / "in.jsonl", [{"reference": REFERENCE, "candidate": candidate}])]
    files += ["--output", tmp_path / "out.jsonl"]
    stitch("score", *files, "--build-only", "sandbox.target=cuda", launcher=["env", f"CPATH={tmp_path}"])
    (verdict,) = rows(tmp_path / "out.jsonl")
    assert verdict["status"] == "built", verdict["feedback"]


def test_the_worker_raises_its_limit_on_open_files_and_ends_the_run_of_a_client_that_left():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        with serving("sandbox.jobs=1", "sandbox.run_timeout_s=3000") as server:
            assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)[0] >= min(limits[1], 4096)
            with pytest.raises(TimeoutError):
                server.ask("/v1/score", {"reference": REFERENCE, "program": "while True: pass"}, timeout=2)
            assert server.score(program=program("copied"))["status"] == "no_kernel"
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_stray_comma_after_a_yaml_document_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text('{"run": {"seed": 1}},\n')
    bounded = ["prlimit", f"--data={2 << 30}"]
    assert "a.yaml:1: not valid YAML" in refusal(
        "train", "-c", tmp_path / "a.yaml", "--dry-run", launcher=bounded
    )


def test_a_tokenizer_keeps_white_space_whatever_class_it_names_and_its_files_are_copied(stored, small_run):
    settings = stored / "model/tokenizer_config.json"
    llama = {"tokenizer_class": "LlamaTokenizerFast", "bos_token": "<|end|>", "unk_token": "<|end|>"}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | llama))
    stitch("train", *small_run, "train.steps=1")
    assert any("\nclass ModelNew(" in row["reply"] for row in rows(stored / "new/samples.jsonl"))
    for name in ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"):
        assert (stored / "new/final" / name).read_bytes() == (stored / "model" / name).read_bytes()

    lossy = json.loads((stored / "model/tokenizer.json").read_text()) | {"normalizer": {"type": "Lowercase"}}
    (stored / "model/tokenizer.json").write_text(json.dumps(lossy))
    assert "round trip" in refusal("eval", *small_run)


def test_a_stored_head_counts_though_the_configuration_says_tied(stored, small_run):
    file = stored / "model/model.safetensors"
    weights = load_file(file)
    save_file(weights | {"lm_head.weight": torch.zeros_like(weights["model.embed_tokens.weight"])}, file)
    stitch("eval", *small_run, "--output", stored / "out.jsonl")
    # With the embedding for its head, this model begins every reply with a program.
    assert [row["reply"].startswith("```python") for row in rows(stored / "out.jsonl")] == [False, False]


def test_a_rope_theta_that_rope_scaling_would_hide_is_refused(stored, small_run):
    file = stored / "model/config.json"
    config = json.loads(file.read_text())
    config["rope_parameters"] = {"rope_type": "default", "rope_theta": config.pop("rope_theta") * 100}
    file.write_text(json.dumps(config | {"rope_scaling": {"rope_type": "linear", "factor": 2.0}}))
    assert "rope_scaling hides the rope_theta" in refusal("eval", *small_run)


def test_a_precision_that_the_kernelbench_profile_would_ignore_is_refused():
    settings = ["sandbox.target=cpu", "sandbox.profile=kernelbench", "sandbox.precision=bf16"]
    assert "float32 only" in refusal(*SCORE, *settings)


@pytest.mark.parametrize("key", ["timeout_s", "terms_timeout_s"])
def test_by_default_no_hung_collective_or_term_is_awaited_for_an_hour(key):
    seconds = re.findall(rf"^  {key}: (\d+)$", stitch("train", "--dry-run").stdout, re.MULTILINE)[0]
    assert 0 < int(seconds) < 3600


def test_a_local_folder_does_not_hide_the_hubs_names(stored, small_run):
    cached = stored / "hub/models--Qwen--Tiny"
    shutil.copytree(stored / "model", cached / "snapshots" / ("0" * 40))
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("0" * 40)
    (stored / "Qwen").mkdir()
    offline = ["env", f"HF_HUB_CACHE={stored}/hub", "HF_HUB_OFFLINE=1"]
    assert (
        json.loads(stitch("eval", *small_run, "model.path=Qwen/Tiny", launcher=offline, cwd=stored).stdout)[
            "samples"
        ]
        == 2
    )


def test_an_eva_adapter_with_its_own_ranks_computes_what_it_does_in_peft(stored, small_run):
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    torch.manual_seed(0)
    patterns = {"rank_pattern": {"model.layers.0.self_attn.q_proj": 3, "v_.*": 1}}
    patterns["alpha_pattern"] = {name: rank / 2 for name, rank in patterns["rank_pattern"].items()}
    settings = LoraConfig(r=2, lora_alpha=1, target_modules="all-linear", init_lora_weights=False, **patterns)
    adapted = get_peft_model(
        AutoModelForCausalLM.from_pretrained(stored / "model", dtype=torch.float32), settings
    )
    adapted.peft_config["default"].init_lora_weights = "eva"
    adapted.save_pretrained(stored / "eva")
    command = [
        "export",
        *small_run,
        f"model.adapter={stored}/eva",
        "model.dtype=fp32",
        "--out",
        stored / "merged",
    ]
    figures = json.loads(stitch(*command).stdout)
    assert figures["moved_by_adapter"]["max"] > 100 * figures["moved_by_rounding"]["max"]
    merged = AutoModelForCausalLM.from_pretrained(stored / "merged")
    torch.testing.assert_close(merged.state_dict(), adapted.merge_and_unload().state_dict())


@pytest.mark.long
def test_it_builds_scores_and_trains_with_the_newest_pytorch(stored, tmp_path):
    if "STITCH_NEWEST_PYTHON" not in os.environ:
        pytest.skip("set STITCH_NEWEST_PYTHON to a Python with the newest PyTorch and Transformers")
    build = Path(os.environ.get("STITCH_NEWEST_BUILD", tmp_path / "build"))
    options = [
        f"-DSTITCH_PYTHON={os.environ['STITCH_NEWEST_PYTHON']}",
        "-DSTITCH_TESTS=OFF",
        "-DCMAKE_BUILD_TYPE=None",
    ]
    subprocess.run(["cmake", "-S", ROOT, "-B", build, "-G", "Ninja", *options], check=True)
    subprocess.run(["cmake", "--build", build, "--parallel", str(os.cpu_count())], check=True)
    example = [
        "--task",
        "data/prompts/example_task.py",
        "--candidate",
        "data/prompts/example_cpu.py",
        "--json",
    ]
    for fast in ("true", "false"):
        command = [build / "stitch", "score", *example, "sandbox.target=cpu", f"sandbox.fast_builds={fast}"]
        assert json.loads(subprocess.check_output(command, cwd=ROOT))["status"] == "correct"
    subprocess.run(
        [build / "stitch", "train", "-c", "run/config.yaml", "train.steps=3"], cwd=stored, check=True
    )
