import json

import pytest
from harness import PUBLIC_DATA, needs_public_data, refusal, rows, stitch, write_rows
from serving import REFERENCE, program


def test_the_reward_benchmark_scores_the_same_rows_both_ways(tmp_path):
    given = [{"id": name, "reference": REFERENCE, "candidate": program(name)} for name in ("wrong", "fast")]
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
