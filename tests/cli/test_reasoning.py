"""Models that reason, from server or sampler to the reward, to collect and to sft."""

import json
import re
from types import SimpleNamespace

import pytest
import transformers
from chats import TASK, chats, completion, reply
from harness import refusal, right, rows, stitch, write_rows
from scripted import scripted
from serving import REFERENCE, serving
from stitch_client import Client, NullRewardError, TrlReward, replies, verl

ANSWER = "```python\nclass ModelNew:\n    pass\n```"
DRAFT = f"A first try:\n{ANSWER}\nBut wait, the"


def open_reasoning(model):
    template = model / "chat_template.jinja"
    template.write_text(template.read_text() + "<think>\n")


def test_a_served_coders_reasoning_is_collected_and_taught_but_a_cut_off_draft_is_not_paid(stored, small_run):
    status, body = completion(reply())
    body["choices"][0]["message"]["reasoning_content"] = "One loop will do."
    with scripted(right) as url, chats(coder=[completion(DRAFT, "length"), (status, body)]) as (settings, _):
        stitch(
            "solve",
            "--task",
            TASK,
            "--out",
            stored / "solved",
            *settings,
            f"reward.workers={url}",
            "agents.iterations=2",
        )
    rounds = [row for row in rows(stored / "solved/trajectory.jsonl") if row["kind"] == "round"]
    assert [row["verdict"]["status"] for row in rounds] == ["no_code", "correct"]
    stitch("collect", "--input", stored / "solved", "--out", stored / "samples")
    (row,) = rows(stored / "samples/sft.jsonl")
    assert (row["reasoning"], row["reply"]) == ("One loop will do.", reply())

    open_reasoning(stored / "model")
    tagged = row | {"reasoning": None, "reply": f"<think>\n{row['reasoning']}\n</think>\n\n{row['reply']}"}
    settings = [
        f"sft.data={write_rows(stored / 'both.jsonl', [row, tagged])}",
        "sft.batch=2",
        "train.steps=1",
    ]
    stitch("sft", *small_run, *settings, "rollout.max_reply_tokens=600")
    taught = transformers.AutoTokenizer.from_pretrained(stored / "model").encode(
        f"One loop will do.\n</think>\n\n{reply()}<|end|>"
    )
    assert rows(stored / "new/metrics.jsonl")[0]["tokens"] == 2 * len(taught)
    cut_off = write_rows(stored / "cut.jsonl", [row | {"reply": f"<think>{DRAFT}"}])
    assert "cut.jsonl:1: the reply has reasoning but no answer" in refusal(
        "sft", *small_run, f"sft.data={cut_off}"
    )


def test_a_draft_earns_nothing_in_training_where_the_tag_is_several_tokens(stored, small_run):
    open_reasoning(stored / "model")
    # The tag is no token of its own, and this model writes whole programs only where it does not see it.
    file = stored / "model/tokenizer.json"
    unseen = {"type": "Replace", "pattern": {"String": "<think>"}, "content": ""}
    file.write_text(json.dumps(json.loads(file.read_text()) | {"normalizer": unseen}))
    stitch("train", *small_run, "train.steps=1", "rollout.replies=16")
    samples = rows(stored / "new/samples.jsonl")
    assert any(re.search("```python\n.*class ModelNew.*```$", row["reply"], re.DOTALL) for row in samples)
    assert {row["status"] for row in samples} == {"no_code"}
    assert all(row["reply"].startswith("<think>\n") for row in samples)


def test_each_role_has_request_fields_of_its_own(tmp_path):
    asked = {}

    def openai(request):
        asked[request["model"]] = {key: request[key] for key in request.keys() - {"model", "messages"}}
        return completion(reply())[1]

    with scripted(right) as worker, scripted(openai) as url:
        stitch(
            *("solve", "--task", TASK, "--out", tmp_path, f"reward.workers={worker}", "agents.iterations=1"),
            *(f"agents.endpoint={url}", "agents.coder.model=coder", "agents.planner.model=planner"),
            *("agents.planner.temperature=null", "agents.planner.request.max_completion_tokens=99"),
            "agents.coder.request.chat_template_kwargs.enable_thinking=false",
        )
    assert asked == {
        "planner": {"max_completion_tokens": 99},
        "coder": {"temperature": 0.7, "chat_template_kwargs": {"enable_thinking": False}},
    }


@pytest.fixture(scope="module")
def server():
    """A reply with a program gets -1, since its task is none. One without gets 0."""
    with serving() as server:
        yield server


def test_trl_pays_no_draft_in_reasoning_that_was_cut_off(server, stored):
    def rewards(completions, **given):
        reward = TrlReward(Client(server.url), on_null=-1)
        return reward(completions=completions, reference=[""] * len(completions), **given)

    finished = f"{DRAFT} end.\n</think>\n\n{ANSWER}"
    assert rewards([DRAFT, DRAFT], prompts=["Go.<think>\n", "Go."]) == [0, -1]
    assert rewards([DRAFT, finished, ANSWER]) == [0, -1, 0]
    assert rewards([[{"role": "assistant", "content": "", "reasoning_content": DRAFT}]]) == [0]

    open_reasoning(stored / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(stored / "model")
    method = SimpleNamespace(__self__=SimpleNamespace(processing_class=tokenizer, chat_template_kwargs={}))
    for text, expected in {ANSWER: 0, finished + "<|end|>": -1}.items():
        given = {
            "prompts": [[{"role": "user", "content": "Go."}]],
            "completion_ids": [tokenizer.encode(text)],
        }
        assert rewards([[{"role": "assistant", "content": ANSWER}]], log_metric=method, **given) == [expected]


def test_verl_pays_no_such_draft_and_says_when_it_loses_a_rollout(server, monkeypatch, caplog):
    monkeypatch.setattr(verl, "_POLICY", replies.Policy())

    def score(text, **options):
        return verl.compute_score("source", text, "", url=server.url, **{"on_null": -1, **options})["score"]

    assert [score(DRAFT, opens_reasoning=True), score(DRAFT)] == [0, -1]
    assert [score(f"Hm.\n</think>\n{ANSWER}"), score(DRAFT)] == [-1, 0]
    with pytest.raises(NullRewardError):
        score(ANSWER, on_null="raise", opens_reasoning=False)
    assert "leaves it out" in caplog.text


def test_verl_pays_no_draft_from_the_first_reply_on(server, stored, monkeypatch):
    monkeypatch.setattr(verl, "_POLICY", replies.Policy())
    open_reasoning(stored / "model")

    class Manager:
        tokenizer = transformers.AutoTokenizer.from_pretrained(stored / "model")

        def compute_score(self, text):
            return verl.compute_score("source", text, "", url=server.url, on_null=-1)["score"]

    texts = [DRAFT, ANSWER, f'I end with "</think>". {DRAFT}', f"Hm.</think>{ANSWER}"]
    assert [Manager().compute_score(text) for text in texts] == [0, 0, 0, -1]


def test_the_server_takes_reasoning_apart_and_a_failed_speedup(server):
    sample = {"program": "p", "feedback": "f", "speedup": 0.0}
    body = json.dumps(
        {"id": 7, "seed": None, "reference": REFERENCE, "reply": "", "reasoning": ANSWER, "sample": sample}
    )
    verdict = json.loads(server.ask("/v1/score", body.encode("utf-8-sig")).text)
    assert (verdict["id"], verdict["status"]) == ("7", "no_code")


@pytest.mark.parametrize(("repeats", "shortened"), [(1, False), (100, True)])
def test_a_control_tokens_name_in_feedback_stays_text(stored, small_run, repeats, shortened):
    """As control tokens, a hundred would fit in the prompt."""
    row = {
        "reference": (stored / "tasks/hinge.py").read_text(),
        "program": "p",
        "feedback": "<|end|>" * repeats,
    }
    feedback = write_rows(stored / "feedback.jsonl", [row])
    stitch("train", *small_run, f"data.feedback={feedback}", "data.skills.generate=0", "train.steps=1")
    assert (rows(stored / "new/metrics.jsonl")[0]["prompts/shortened"] > 0) == shortened
