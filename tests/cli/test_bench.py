import json

import pytest
from harness import PUBLIC_DATA, ROOT, needs_public_data, refusal, rows, stitch, write_rows
from serving import REFERENCE, program


@pytest.mark.long
def test_the_reward_benchmark_scores_the_same_rows_both_ways(tmp_path):
    as_cuda_does = "\nopen('/proc/self/comm', 'w').write('named')\n"
    given = [
        {"id": name, "reference": REFERENCE, "candidate": program(name) + as_cuda_does}
        for name in ("wrong", "fast")
    ]
    source = write_rows(tmp_path / "rows.jsonl", given)
    report = json.loads(
        stitch("bench", "reward", "--input", source, "--stock", "2", "sandbox.target=cpu").stdout
    )
    for way in ("cold", "warm", "stock"):
        assert report[way]["statuses"] == {"correct": 1, "wrong": 1}, report["rows"]
        assert report[way]["rows_that_build"] == 2
    assert [row["id"] for row in report["rows"]] == ["wrong", "fast"]
    comparison = report["comparison"]
    assert comparison["builds_differ"] == comparison["correctness_differs"] == []
    assert comparison["wall_speedup"] == pytest.approx(report["stock"]["wall_s"] / report["sample"]["wall_s"])


def test_the_reward_benchmark_can_leave_out_the_warm_pass(tmp_path):
    source = write_rows(tmp_path / "rows.jsonl", [{"id": "a", "reference": REFERENCE, "candidate": "pass"}])
    command = ("bench", "reward", "--input", source, "--stock", "0", "--cold-only", "sandbox.target=cpu")
    report = json.loads(stitch(*command).stdout)
    assert report["cold"]["statuses"] == {"compile_error": 1}
    assert "warm" not in report


def test_the_reward_benchmark_refuses_bad_input(tmp_path):
    empty = write_rows(tmp_path / "empty.jsonl", [])
    assert "--input" in refusal("bench", "reward")
    assert "empty.jsonl" in refusal("bench", "reward", "--input", empty)
    assert '"many"' in refusal("bench", "reward", "--input", empty, "--stock", "many")


@needs_public_data
@pytest.mark.long
def test_build_outcomes_agree_with_kernelbenchs_evaluator(tmp_path):
    expected = {row["id"]: row["compiled"] for row in rows(PUBLIC_DATA / "kernelbench_verdicts.jsonl")}
    candidates = [row for row in rows(PUBLIC_DATA / "candidates.jsonl") if row["id"] in expected]
    source, output = write_rows(tmp_path / "in.jsonl", candidates), tmp_path / "out.jsonl"
    settings = ["sandbox.profile=kernelbench", "sandbox.target=cuda"]
    stitch("score", "--build-only", "--input", source, "--output", output, *settings)
    assert {row["id"]: row["status"] != "compile_error" for row in rows(output)} == expected
    built = [row["evidence"] for row in rows(output) if row["evidence"].get("builds")]
    assert sum(evidence["builds_fast"] == evidence["builds"] for evidence in built) >= 0.9 * len(built) > 0


@pytest.mark.long
@pytest.mark.parametrize("name", ["decode", "update"])
def test_a_speed_benchmark_runs_stitch_beside_transformers_and_the_floor(tmp_path, name):
    shape = json.loads((ROOT / "tests/support/tiny_model.json").read_text()) | {"vocab_size": 200}
    (tmp_path / "config.json").write_text(json.dumps(shape))
    sizes = ("--prompt-tokens", "20", "--reply-tokens", "70", "train.prompts=2", "rollout.replies=2")
    model = (f"model.shape={tmp_path}/config.json", "model.dtype=fp32")
    report = json.loads(stitch("bench", name, *model, *sizes, "--baseline", "eager").stdout)
    ours, theirs = report["stitch"], report["transformers"]
    assert report["speedup"] == pytest.approx(theirs["seconds"] / ours["seconds"])
    assert ours["over_floor"] == pytest.approx(ours["seconds"] / report["floor_seconds"])
    if name == "decode":
        assert max(ours["sampler_gap"], theirs["sampler_gap"]) < 1e-4


def test_the_speed_benchmarks_refuse_bad_input():
    model = "model.shape=data/quickstart/model.json"
    assert "--baseline" in refusal("bench", "decode", model, "--baseline", "fast")
    assert "--reply-tokens" in refusal("bench", "update", model, "--reply-tokens", "0")
    assert "1024" in refusal("bench", "update", model)


def test_the_judges_benchmark_counts_the_pairs_that_it_ranks_rightly(tmp_path):
    folder = ROOT / "data/judge"
    lazy, fused = (str(folder / f"{{target}}/chain_{name}.py") for name in ("relu_only", "fused"))
    labels = [(fused, lazy), (lazy, fused), (fused, fused)]
    pairs = [{"task": str(folder / "chain.py"), "better": a, "worse": b} for a, b in labels]
    command = ["bench", "judge", "--pairs", write_rows(tmp_path / "pairs.jsonl", pairs), "sandbox.target=cpu"]
    figures = json.loads(stitch(*command).stdout)
    assert [figures[name] for name in ("judge", "right", "wrong", "tied")] == ["builtin", 1, 1, 1]
    assert [miss["outcome"] for miss in figures["misses"]] == ["wrong", "tied"]

    write_rows(tmp_path / "pairs.jsonl", [pairs[0] | {"worse": "absent.py"}])
    assert "pairs.jsonl:1: worse: there is no" in refusal(*command)


@pytest.mark.long
def test_all_of_the_labelled_pairs_can_be_judged():
    assert json.loads(stitch("bench", "judge").stdout)["unjudged"] == 0
