"""No command replaces what is not its own, or shows a password."""

import base64
import json
import shutil

import pytest
from chats import TASK, chats, judgement, reply
from harness import ROOT, contents, refusal, right, rows, stitch, write_rows
from scripted import scripted


@pytest.fixture
def commands(stored, no_worker):
    write_rows(stored / "in.jsonl", [{"reference": "a", "candidate": "b"}])
    return {
        "eval": ["eval", "-c", "run/config.yaml", no_worker, "--output"],
        "score": ["score", "--input", "in.jsonl", no_worker, "--output"],
        "rescore": ["rescore", "run", "--output"],
        "report": ["report", "run", "--out"],
    }


def test_each_command_replaces_its_own_output_and_nothing_else(stored, commands):
    for name, command in commands.items():
        stitch(*command, f"{name}.out", cwd=stored)
        stitch(*command, f"{name}.out", cwd=stored)
    shutil.copy(stored / "run/samples.jsonl", stored)
    (stored / "my.yaml").write_text("run.seed: 1\n")
    before = contents(stored)
    for name, command in commands.items():
        others = [f"{other}.out" for other in commands if other != name]
        for file in ["samples.jsonl", "my.yaml", "run/metrics.jsonl", "tasks/hinge.py", *others]:
            assert file in refusal(*command, file, cwd=stored), (name, file)
    assert contents(stored) == before


def test_score_leaves_the_verdicts_that_eval_gave_to_written_programs(stored, commands, no_worker):
    (stored / "level1").mkdir()
    shutil.copy(ROOT / TASK, stored / "level1/1_Softsign.py")
    (stored / "level_1_problem_1_sample_0_kernel.py").write_text("class ModelNew: pass")
    settings = ["data.tasks=level1", "eval.split=all", no_worker]
    stitch("eval", "--input", ".", *settings, "--output", "verdicts.jsonl", cwd=stored)
    before = contents(stored)
    assert "verdicts.jsonl would be replaced" in refusal(*commands["score"], "verdicts.jsonl", cwd=stored)
    assert contents(stored) == before


def test_curves_and_collected_samples_replace_only_their_own(stored, no_worker):
    with scripted(right) as url, chats(coder=[reply()]) as (settings, _):
        settings += [f"reward.workers={url}", "agents.iterations=1"]
        stitch("solve", "--task", TASK, "--out", stored / "solved", *settings)
    cases = {
        "correct_rate.csv": ["report", "run", "--curves"],
        "sft.jsonl": ["collect", "--input", "solved", "--out"],
    }
    for name, command in cases.items():
        stitch(*command, "out", cwd=stored)
        stitch(*command, "out", cwd=stored)
        write_rows(stored / "out" / name, [{"reference": "mine", "reply": "mine"}])
        before = contents(stored)
        assert name in refusal(*command, "out", cwd=stored) and contents(stored) == before


def test_a_start_that_fails_leaves_the_folder_as_it_was(stored, small_run):
    (stored / "new/checkpoints/step-500").mkdir(parents=True)
    (stored / "new/checkpoints/step-500/model.safetensors").write_text("Mine.")
    before = contents(stored)
    assert "there is no folder" in refusal("train", *small_run, f"model.path={stored}/modle")
    assert contents(stored) == before


def test_the_home_folder_and_variables_are_expanded_in_flags_and_sweeps(stored, monkeypatch):
    monkeypatch.setenv("HOME", str(stored / "home"))
    monkeypatch.setenv("SCRATCH", str(stored))
    stitch("report", "$SCRATCH/run", "--out=~/page.html")
    assert (stored / "home/page.html").exists()
    (stored / "sweep.yaml").write_text("dir: $SCRATCH/x\nbase: $SCRATCH/run/config.yaml\n")
    assert f'dir: "{stored}/x/run"' in stitch("sweep", "sweep.yaml", "--dry-run", cwd=stored).stdout


@pytest.mark.parametrize("folder", ["~", "$SCRATCH"])
def test_the_home_folder_and_variables_are_expanded_in_keys(tmp_path, folder):
    variables = ["env", f"HOME={tmp_path}", f"SCRATCH={tmp_path}"]
    assert (
        f'dir: "{tmp_path}/x"'
        in stitch("train", f"run.dir={folder}/x", "--dry-run", launcher=variables).stdout
    )


def test_a_second_sweep_leaves_the_first_ones_results_and_a_changed_input_is_noticed(stored):
    (stored / "launch").write_text("""mkdir -p out/a/final out/b/final; printf '{\\n"correct_rate": 1}\\n'""")
    for name in "ab":
        (stored / f"{name}.yaml").write_text(
            f"dir: out\nbase: run/config.yaml\nlauncher: sh launch\nvariants: {{{name}: }}"
        )
    stitch("sweep", "a.yaml", cwd=stored)
    before = contents(stored)
    assert "summary.csv would be replaced" in refusal("sweep", "b.yaml", cwd=stored)
    assert contents(stored) == before
    for what, name in {
        "data": "tasks/hinge.py",
        "templates": "prompts/generate.md",
        "model": "model/config.json",
    }.items():
        (stored / name).write_bytes(
            before[stored / name].replace(b"\n", b"\n\n", 1)
            + b"\n" * (what == "model")
            + b"#" * (what != "model")
        )
        assert f"{what} has changed since it was trained" in refusal("sweep", "a.yaml", cwd=stored)
        (stored / name).write_bytes(before[stored / name])


def test_a_sweep_checks_a_run_whose_record_names_no_inputs_and_keeps_the_record(stored, no_worker):
    (stored / "sweep.yaml").write_text(
        "dir: out\nbase: run/config.yaml\nset: {train.steps: 1, eval.every: 0}"
    )
    stitch("sweep", "sweep.yaml", no_worker, cwd=stored)
    file = stored / "out/run/sweep/result.json"
    record = {key: value for key, value in json.loads(file.read_text()).items() if "inputs" not in key}
    file.write_text(json.dumps(record))  # As the first release wrote it.
    (stored / "tasks/hinge.py").unlink()
    assert (
        "changed since its checkpoint"
        in stitch("sweep", "sweep.yaml", no_worker, status=1, cwd=stored).stderr
    )
    assert json.loads(file.read_text()) == record


@pytest.mark.parametrize("url", ["http://me:s/@#sesame@127.0.0.1:1/v1", "http://127.0.0.1:1/v1?key=sesame"])
def test_a_password_with_a_urls_own_signs_or_in_its_query_is_not_shown(url):
    keys = ("reward.judge.endpoint", "reward.workers", "agents.coder.endpoint")
    shown = stitch("train", *(f"{key}={url}" for key in keys), "reward.judge.model=any", "--dry-run").stdout
    assert "sesame" not in shown and shown.count('"http://127.0.0.1:1/v1"') == len(keys)


def test_a_key_among_a_requests_fields_reaches_its_server_and_is_not_stored(stored, small_run, no_worker):
    keys = set()

    def judge(request):
        keys.add(request["api_key"])
        return judgement(4)

    fields = [f"reward.judge.request.{field}" for field in ("api_key=sesame", "max_completion_tokens=77")]
    with scripted(judge) as url:
        stitch("train", *small_run, f"reward.judge.endpoint={url}", "reward.judge.model=any", *fields)
        assert keys == {"sesame"}
        keys.clear()
        (stored / "sweep.yaml").write_text(
            "dir: out\nbase: run/config.yaml\nset: {train.steps: 1, eval.every: 0}"
        )
        stitch(
            "sweep",
            "sweep.yaml",
            no_worker,
            f"reward.judge.endpoint={url}",
            "reward.judge.model=any",
            *fields,
            cwd=stored,
        )
    assert keys == {"sesame"} and '"max_completion_tokens":77' in (stored / "new/config.yaml").read_text()
    assert not [file for file, content in contents(stored).items() if b"sesame" in content]


def test_a_password_in_a_url_reaches_its_server_and_nothing_else(stored, no_worker):
    logins = set()
    with scripted(
        lambda _: judgement(4), on_headers=lambda headers: logins.add(headers["Authorization"])
    ) as url:
        secret = url.replace("//", "//me:sesame@")
        judge = [f"reward.judge.endpoint={secret}", "reward.judge.model=any", "reward.judge.retries=0"]
        (stored / "sweep.yaml").write_text(
            "dir: out\nbase: run/config.yaml\nset: {train.steps: 1, eval.every: 0}"
        )
        results = [stitch("sweep", "sweep.yaml", no_worker, *judge, cwd=stored)]
    assert logins == {"Basic " + base64.b64encode(b"me:sesame").decode()}
    assert rows(stored / "out/run/metrics.jsonl")
    results += [
        stitch("report", "out", "--out", "page.html", cwd=stored),
        stitch("train", *judge, "--dry-run"),
    ]
    score = ["score", "--task", TASK, "--candidate", ROOT / "tests/trainer/programs/fast.py"]
    results += [
        stitch(*score, no_worker, *judge, status=2),
        stitch(*score, f"reward.workers={secret}", status=2),
    ]
    assert not any("sesame" in result.stdout + result.stderr for result in results)
    assert not [file for file, content in contents(stored).items() if b"sesame" in content]


def test_score_fails_when_the_judge_gave_no_scores(stored):
    with scripted(right) as worker, scripted(lambda _: None) as judge:
        settings = [
            f"reward.workers={worker}",
            f"reward.judge.endpoint={judge}",
            "reward.judge.model=any",
            "reward.judge.retries=0",
        ]
        source = write_rows(stored / "in.jsonl", [{"reference": "a", "candidate": "b"}])
        for what in (
            ["--task", TASK, "--candidate", TASK],
            ["--input", source, "--output", stored / "out.jsonl"],
        ):
            assert "error: the judge gave no scores" in stitch("score", *what, *settings, status=1).stderr
