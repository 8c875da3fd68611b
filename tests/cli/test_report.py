"""stitch report, in a real browser, and the events that runs write for TensorBoard."""

import csv
import json
import os
import select
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from harness import ROOT, refusal, rows, stitch, write_rows

# scripts/test installs both.
CHROMIUM = shutil.which("chromium")
TENSORBOARD = ROOT / "build" / "tensorboard"

HOSTILE = (
    "</script><script>window.hacked=1</script><img src=x onerror='window.hacked=1'></svg>]]><!--<script>"
    '{{script}} &lt; \u2028 "reply":" \\'
)
FORMULA = '=HYPERLINK("x"),<b>1</b>'
PROGRAM = "class ModelNew(torch.nn.Module):\n    pass\n"


def sample(step, status="correct", reward=1.0, **more):
    return {
        **{"step": step, "group": 0, "skill": "generate", "task": "relu", "status": status, "reward": reward},
        **{"reply": f"```python\n{PROGRAM}```", "feedback": "Fine.", "speedup": None, "rubric": None, **more},
    }


def make_run(folder, metrics, samples=(), config=""):
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(f"version: 1\nrun.dir: {json.dumps(str(folder))}\n{config}")
    write_rows(folder / "metrics.jsonl", [{"step": i, "samples": 4, **row} for i, row in enumerate(metrics)])
    lines = (json.dumps(row, separators=(",", ":")) + "\n" for row in samples)
    (folder / "samples.jsonl").write_text("".join(lines))
    return folder


def page_data(page):
    text = page.read_text().split('type="application/json">')[1]
    return json.loads(text[: text.index("</script>")])


def table(file):
    with file.open(newline="") as lines:
        return list(csv.DictReader(lines))


def means(file):
    return [float(row["mean"]) for row in table(file)]


class Browser:
    """Headless Chromium without a network, driven through its DevTools pipes."""

    def __init__(self, folder):
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"]
        flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}"]
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM, *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.unread, self.events, self.session = b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log", "Page"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while "id" not in (message := self.receive()):
            pass
        return message["result"]

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 60)[0], "the browser does not answer"
            block = self.process.stdout.read(1 << 20)
            assert block, "the browser has ended"
            self.unread += block
        text, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def open(self, page):
        self.events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not any(event.get("method") == "Page.loadEventFired" for event in self.events):
            self.receive()

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(node => node.textContent)")

    def click(self, selector):
        self.evaluate(f"document.querySelector({selector!r}).click()")

    def errors(self):
        """Exceptions, and what the browser logs, such as breaches of the page's policy."""
        kinds = ("Runtime.exceptionThrown", "Log.entryAdded")
        return [event for event in self.events if event.get("method") in kinds]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("needs chromium")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.process.terminate()
    browser.process.wait()


@pytest.fixture
def sweep(tmp_path):
    """Two arms; the third seed of the first is a step behind."""
    for arm, config, rewards in (
        ("paper", "", ([1, 2], [2, 4], [3])),
        ("no-rubric", "reward.lambda: 0\n", ([5, 5], [5, 7])),
    ):
        for seed, values in enumerate(rewards, 1):
            metrics = [{"reward/mean": value, "status/correct": 4} for value in values]
            make_run(
                tmp_path / "sweep" / f"{arm}_run.seed-{seed}", metrics, [], f"{config}run.seed: {seed}\n"
            )
    (tmp_path / "sweep/summary.csv").write_text("the sweep's own")
    return tmp_path / "sweep"


def test_seeds_form_arms_with_bands(sweep, tmp_path):
    out = tmp_path / "curves"
    result = stitch("report", sweep, sweep / "paper_run.seed-1", "--curves", out)
    assert "not comparable, since they differ in reward.lambda" in result.stderr
    points = table(out / "reward-mean.csv")
    assert [(row["arm"], row["step"], float(row["mean"]), row["runs"]) for row in points] == [
        ("no-rubric", "1", 5, "2"),
        ("no-rubric", "2", 6, "2"),
        ("paper", "1", 2, "3"),
        ("paper", "2", 3, "2"),
    ]
    assert float(points[2]["high"]) == pytest.approx(2 + 4.302653 / 3**0.5)
    drawing = ElementTree.parse(out / "reward-mean.svg")
    assert len(drawing.findall(".//{*}polygon")) == 2
    assert {"paper", "no-rubric", "Step", "Mean reward"} < {t.text for t in drawing.findall(".//{*}text")}

    stitch("report", sweep, "--curves", out, "--window", "2")
    assert means(out / "reward-mean.csv") == [5.5, 2.5]


def test_bands_do_not_set_the_axes(tmp_path):
    for seed, reward in enumerate((1.0, 2.0)):  # Two seeds give an interval from -4.9 to 7.9.
        make_run(
            tmp_path / f"runs/a-seed{seed}", [{"kl": reward}, {"kl": reward + 0.5}], [], f"run.seed: {seed}\n"
        )
    stitch("report", tmp_path / "runs", "--curves", tmp_path / "out")
    texts = ElementTree.parse(tmp_path / "out/kl.svg").findall(".//{*}text[@text-anchor='end']")
    assert 1.2 < float(texts[0].text) <= 1.5 and 2 <= float(texts[-1].text) < 2.3


def evaluation(correct, fast, **more):
    def estimate(value):
        return {"value": value, "low": value - 0.1, "high": value + 0.1}

    shares = {f"fast_{p}": estimate(correct if p < 1 else fast) for p in (0, 0.5, 0.8, 1, 1.2, 1.5, 2)}
    cell = {"tasks": 10, "pass@1": estimate(correct), "pass@4": estimate(0.9), "speedup": {"eager": shares}}
    setting = {"profile": "strict", "precision": "tf32", "hardware": HOSTILE}
    return {"setting": setting, "benchmark": {"held_out": {"all": cell}}, **more}


def test_the_page_opens_with_each_arms_results_and_its_legends_do_not_touch(browser, tmp_path):
    for seed, correct in enumerate((0.4, 0.6)):
        run = make_run(tmp_path / f"runs/WWWWWWWWWWWW-seed{seed}", [{"kl": 1}], [], f"run.seed: {seed}\n")
        (run / "evaluations").mkdir()
        for name, figures in {
            "step-00000001": evaluation(0.1, 0, steps=1),
            "eval-a": evaluation(correct, 0.2, time=5, steps=1, policy="final"),
        }.items():
            (run / f"evaluations/{name}.json").write_text(json.dumps(figures))
    make_run(tmp_path / "runs/mmmmmmmmmmmm", [{"kl": 2}], [], "train.kl: 0\n")
    stitch("report", tmp_path / "runs", "--out", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")

    assert browser.texts("h2")[0] == "Results" and browser.texts("#unevaluated b") == ["m" * 12]
    row = dict(zip(browser.texts("#result-table th"), browser.texts("#result-table td"), strict=True))
    assert [row[name] for name in ("Seeds", "pass@1", "pass@4", "fast_1")] == ["2", "0.50", "0.90", "0.20"]
    assert browser.texts(".bar span") == ["50%", "", "", "30%", "", "", "", "20%"]
    first, second = browser.evaluate(
        "[...document.querySelectorAll('#curves g:has(text)')].map(g => g.getBoundingClientRect().toJSON())"
    )
    assert first["right"] + 4 < second["left"] or first["bottom"] < second["top"]
    assert browser.errors() == [] and browser.evaluate("window.hacked") is None


def test_an_edit_of_the_rewards_files_makes_another_arm(tmp_path):
    runs = {"a-1": [{}], "a-2": [{"reward_files": "old"}], "b-3": [{"reward_files": "new"}]}
    runs["resumed-4"] = runs["a-2"] + runs["b-3"]
    for name, fields in runs.items():
        samples = [sample(step, **more) for step, more in enumerate(fields)]
        make_run(tmp_path / "runs" / name, [{}] * len(samples), samples, f"run.seed: {name[-1]}")
    result = stitch("report", tmp_path / "runs", "--out", tmp_path / "page.html")
    assert "not comparable, since they differ in reward.files" in result.stderr
    assert "same settings and seed" not in result.stderr
    assert [run["arm"] for run in page_data(tmp_path / "page.html")["runs"]] == ["a", "a", "b-3", "resumed-4"]

    shutil.copytree(tmp_path / "runs/a-1", tmp_path / "runs/again")
    assert "same settings and seed" in stitch("report", tmp_path / "runs", "--curves", tmp_path).stderr


def test_arms_get_distinct_names(tmp_path):
    folders = {"a/seed-1": 1, "a/seed-2": 1, "b/kl_s1": 2, "b/kl_s2": 2, "c/run": 3, "d/run": 4}
    configs = {name: f"train.kl: {n}\nreward.terms_timeout_s: {n}" for name, n in folders.items()}
    runs = [make_run(tmp_path / name, [], config=config) for name, config in configs.items()]
    stitch("report", *runs, "--out", tmp_path / "page.html")
    data = page_data(tmp_path / "page.html")
    assert [arm["name"] for arm in data["arms"]] == ["a", "kl", "c/run", "d/run"]
    assert data["differing_keys"] == ["reward.terms_timeout_s", "train.kl"]
    assert data["differing_reward_keys"] == []


def test_a_metric_has_the_same_range_in_evaluation(tmp_path):
    names = [side + name for side in ("", "eval/") for name in ("term/token_rate", "rubric/care")]
    for seed, values in enumerate(([2, 3], [5, 4])):
        metrics = [dict.fromkeys(names, value) for value in values]
        make_run(tmp_path / "runs" / f"seed-{seed}", metrics, config=f"run.seed: {seed}")
    stitch("report", tmp_path / "runs", "--curves", tmp_path)

    def band(name):
        return ElementTree.parse(tmp_path / f"{name}.svg").find(".//{*}polygon").get("points")

    for name in ("term-token_rate", "rubric-care"):
        assert band(f"eval-{name}") == band(name)


def test_a_run_in_progress_opens_whole(tmp_path):
    first = [sample(0, rubric={"care": 5}, speedup=2), sample(0, reward=0, terms={"gate": -1}, speedup=9)]
    first += [sample(0, "no_kernel", 0), sample(0, "wrong", 0), sample(0, "infra_error", None)]
    metrics = [{"status/wrong": 1}, {"status/correct": 4}]
    run = make_run(tmp_path / "run", metrics, [*first, sample(1), sample(2, "violation", 0)])
    for log in ("metrics.jsonl", "samples.jsonl"):
        with (run / log).open("a") as file:
            file.write('{"step": 2, "rep')
    stitch("report", run, "--out", run / "report.html", "--curves", tmp_path)
    assert means(tmp_path / "status_rate-wrong.csv") == [0.25, 0]
    assert page_data(run / "report.html")["tasks"][1:] == [["relu", "run", 6, 2, 0.6, 0.5, 1, 0.4, 0.4]]


def test_the_page_is_bounded_and_flags_choose_its_groups(tmp_path):
    reply = "<think>" + "é<" * 20000 + f"</think>\n```python\n{PROGRAM}```"
    samples = [sample(step, reply=reply, task=f"task{step % 2}") for step in range(40)]
    samples[33]["status"] = "violation"
    run = make_run(tmp_path / "run", [{}] * 40, samples)
    page = tmp_path / "page.html"

    result = stitch("report", run, "--out", page, "--groups-mb", "1", "--reply-kb", "100")
    groups = page_data(page)["groups"]
    assert page.stat().st_size < 1.1e6 and f"holds {len(groups)} of 40 groups" in result.stderr
    assert 34 in [group["step"] for group in groups] and groups[0]["samples"][0]["reply"] == reply

    stitch("report", run, "--out", page, "--steps", "11:14", "--task", "task1")
    groups = page_data(page)["groups"]
    assert [group["step"] for group in groups] == [12, 14]
    kept = groups[0]["samples"][0]
    assert kept["program"] == PROGRAM and "bytes are left out" in kept["reply"]
    assert "\ufffd" not in kept["reply"]


def test_bad_input_is_refused_and_no_file_of_a_run_is_overwritten(sweep, tmp_path):
    run, page = make_run(tmp_path / "run", [{}], [sample(0)]), tmp_path / "page.html"
    damaged = make_run(tmp_path / "damaged", [{}], [sample(0), sample(0, "splendid")])
    (tmp_path / "link.html").symlink_to(run / "metrics.jsonl")
    cases = [
        ("must end in .html", sweep, "--out", tmp_path / "link.html"),
        ("must end in .html", sweep, "--out", sweep / "summary.csv"),
        ("is a folder", run, "--out", tmp_path),
        ("is no run folder", ROOT / "docs", "--out", page),
        ("FIRST:LAST", run, "--out", page, "--steps", "3"),
        ("did you mean relu", run, "--out", page, "--task", "rel"),
        ("samples.jsonl:2", damaged, "--out", page),
    ]
    with ThreadPoolExecutor() as pool:
        for case, message in zip(
            cases, pool.map(lambda case: refusal("report", *case[1:]), cases), strict=True
        ):
            assert case[0] in message
    assert len(rows(run / "metrics.jsonl")) == 1 and not page.exists()


def test_hostile_text_stays_text_in_the_browser_and_in_csv(browser, tmp_path):
    program = f"{PROGRAM}# {HOSTILE}\n"
    reply = f"{HOSTILE}\n```python\n{program}```\n\\"
    texts = {"reply": reply, "feedback": HOSTILE, "task": FORMULA, "prompt": {"reference": HOSTILE}}
    samples = [sample(0, rubric={HOSTILE: 3}, terms={HOSTILE: 1}, **texts)]
    run = make_run(
        tmp_path / "=1<svg onload=hacked=1>&\x01", [{"reward/mean": 1, f"term/{HOSTILE}": 1}], samples
    )
    stitch("report", run, "--out", tmp_path / "page.html", "--curves", tmp_path / "curves")
    assert table(tmp_path / "curves/reward-mean.csv")[0]["arm"] == "'" + run.name
    for drawing in (tmp_path / "curves").glob("*.svg"):
        assert not ElementTree.parse(drawing).findall(".//{*}script")

    browser.open(tmp_path / "page.html")
    assert browser.texts("#group pre") == [HOSTILE, HOSTILE, program, reply]
    assert browser.texts("#tasks td")[0] == FORMULA
    assert len(browser.texts("script")) == 2 and not browser.texts("img, parsererror")
    assert browser.evaluate("window.hacked") is None

    browser.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    for button, name in (("#task-csv", "tasks.csv"), ("#curves button", "reward-mean.svg")):
        browser.click(button)
        deadline = time.monotonic() + 30
        while not ((tmp_path / name).exists() and (tmp_path / name).stat().st_size):
            assert time.monotonic() < deadline
            time.sleep(0.02)
    assert table(tmp_path / "tasks.csv")[0]["task"] == "'" + FORMULA
    assert (tmp_path / "reward-mean.svg").read_text() == (tmp_path / "curves/reward-mean.svg").read_text()
    assert browser.errors() == []

    # The policy is a second line of defence, and this test would see it act.
    browser.evaluate("document.body.appendChild(document.createElement('script')).text = 'hacked = 1'")
    assert browser.evaluate("window.hacked") is None and browser.errors()


def test_the_page_says_where_rewards_are_not_comparable(browser, sweep, tmp_path):
    stitch("report", sweep, "--out", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert "reward.lambda" in browser.texts("#incomparable:not([hidden])")[0]
    assert browser.texts("#configuration td") == ["reward.lambda", "0", "1"]
    assert browser.errors() == []


def test_a_real_run_and_its_warm_start_can_be_browsed(browser, quickstart, tmp_path):
    stitch("report", quickstart, f"{quickstart}-warm-start", "--out", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    charts = set(browser.texts("figcaption b"))
    assert {"reward/mean", "loss", "hack_rate", "rubric/anti_hacking", "time/step"} < charts
    assert browser.texts("#time figcaption b") == ["time/step", quickstart.name]
    assert browser.texts(".warning:not([hidden])") == []

    browser.evaluate(
        "const menu = document.querySelector('[name=step]'); menu.value = '4';"
        "menu.dispatchEvent(new Event('input', {bubbles: true}))"
    )
    browser.click("#group-table tbody tr:nth-child(2)")
    group = [row for row in rows(quickstart / "samples.jsonl") if (row["step"], row["group"]) == (3, 1)]
    assert browser.texts("article .tag:first-child") == [row["status"] for row in group]
    assert browser.texts("article details:last-child pre") == [row["reply"] for row in group]

    browser.click("#tasks th:nth-child(3)")
    counts = [int(text) for text in browser.texts("#tasks td:nth-child(3)")]
    assert counts == sorted(counts, reverse=True) and sum(counts) == len(rows(quickstart / "samples.jsonl"))
    assert browser.errors() == []


READ_EVENTS = """
import json, sys
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
for folder in sys.argv[1:]:
    events = EventAccumulator(folder).Reload()
    tags = events.Tags()["scalars"]
    print(json.dumps([(tag, event.step, event.value) for tag in tags for event in events.Scalars(tag)]))
"""


@pytest.mark.skipif(not (TENSORBOARD / "tensorboard").exists(), reason="needs tensorboard")
def test_tensorboard_reads_the_metrics_also_after_a_resume(quickstart, tmp_path):
    # A run that was killed after its last checkpoint, and has lost its events.
    killed = tmp_path / "killed"
    shutil.copytree(f"{quickstart}-warm-start", killed, ignore=shutil.ignore_patterns("events.*"))
    steps = len(rows(killed / "metrics.jsonl"))
    with (killed / "metrics.jsonl").open("a") as file:
        file.write(json.dumps({"step": steps, "lost": 1}) + "\n")
    further = [f"train.steps={steps + 1}", f"train.decay_steps={steps}"]
    stitch("sft", "-c", killed / "config.yaml", f"run.dir={killed}", *further)

    runs = [killed, quickstart]
    environment = {**os.environ, "PYTHONPATH": str(TENSORBOARD)}
    printed = subprocess.check_output([sys.executable, "-c", READ_EVENTS, *runs], env=environment)
    for run, line in zip(runs, printed.splitlines(), strict=True):
        logged = sorted(
            (name, row["step"] + 1, pytest.approx(value))
            for row in rows(run / "metrics.jsonl")
            for name, value in row.items()
            if name not in ("version", "step") and value is not None
        )
        assert sorted(map(tuple, json.loads(line))) == logged
