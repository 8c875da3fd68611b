"""Replies, requests and judges' answers as other people's models and programs write them."""

import json

import pytest
from chats import TASK, chats, completion, judgement, reply
from harness import right, stitch
from scripted import scripted
from serving import REFERENCE, program, serving

CODE = "class ModelNew:\n    pass"
ANSWER = f"```python\n{CODE}\n```"
DRAFT = ANSWER.replace("pass", "draft = True")


@pytest.fixture(scope="module")
def server():
    with serving() as server:
        yield server


def has_program(server, text):
    """With a task that is none, only a reply without a program is to blame."""
    return {"bad_task": True, "no_code": False}[server.score(reference="", reply=text)["status"]]


@pytest.mark.parametrize("before", ["Try #2.", 'It is "done"'])
def test_no_hash_or_quote_hides_the_end_of_the_reasoning(server, before):
    assert has_program(server, f"<think>{before}</think>\n{ANSWER}")
    assert not has_program(server, f"{DRAFT}\n{before}</think>I give up.")


def test_many_tags_on_one_line_are_read_at_once(server):
    body = {"reference": "", "reply": "</think>" * 500_000 + "\nI give up."}
    assert json.loads(server.ask("/v1/score", body, timeout=30).text)["status"] == "no_code"


@pytest.mark.parametrize("end", ["\n```</answer>", "\n```<|im_end|>", "\n``` Hope this helps.", "```"])
def test_a_program_is_found_whatever_follows_or_shares_its_closing_fence(server, end):
    assert has_program(server, f"```python\n{CODE}{end}")


@pytest.mark.parametrize(
    ("fields", "encoding"),
    [({"id": 7}, "utf-8"), ({"seed": None}, "utf-8"), ({}, "utf-8-sig")],
    ids=["id", "seed", "byte-order mark"],
)
def test_a_request_is_taken_as_other_programs_write_it(server, fields, encoding):
    body = json.dumps({"reference": REFERENCE, "reply": "No idea.", **fields}).encode(encoding)
    response = server.ask("/v1/score", body)
    assert response.status == 200 and json.loads(response.text)["status"] == "no_code", response.text


@pytest.mark.parametrize("field", ["reference", "program"])
def test_a_source_in_a_request_may_begin_with_a_byte_order_mark(server, field):
    sources = {"reference": REFERENCE, "program": program("copied")}
    assert server.score(**sources | {field: "\ufeff" + sources[field]})["status"] == "no_kernel"


def judged(*answers, status=0, **options):
    """What score says of a correct program when its judge gives these answers."""
    with scripted(right) as worker, chats(judge=answers, **options) as (settings, _):
        judge = [settings[0].replace("agents", "reward.judge"), "reward.judge.model=judge"]
        files = ["--task", TASK, "--candidate", TASK, "--json"]
        return stitch("score", *files, f"reward.workers={worker}", *judge, status=status)


def as_openais_reasoning_models(request):
    if "max_tokens" in request:
        return "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    if request.get("temperature", 1) != 1:
        return f"Unsupported value: 'temperature' does not support {request['temperature']} with this model."


def test_a_judge_may_refuse_a_temperature():
    assert json.loads(judged((200, judgement(4)), objection=as_openais_reasoning_models).stdout)["reward"] > 0


def test_a_role_may_refuse_max_tokens(tmp_path):
    with (
        scripted(right) as worker,
        chats(as_openais_reasoning_models, planner=["A plan."], coder=[reply()]) as (settings, asked),
    ):
        settings += [f"reward.workers={worker}", "agents.iterations=1", "agents.planner.max_tokens=99"]
        stitch("solve", "--task", TASK, "--out", tmp_path, *settings)
    assert asked["planner"] and len(asked["coder"]) == 1


@pytest.mark.parametrize(("reason", "written"), [("abort", CODE), ("content_filter", "")])
def test_a_draft_in_a_reply_that_the_server_ended_is_no_program(tmp_path, no_worker, reason, written):
    with chats(coder=[completion(f"{DRAFT}\nBut wait", reason), ANSWER]) as (settings, _):
        settings += [f"data.tasks={TASK}", "eval.split=all", "eval.replies=1", no_worker]
        stitch("generate", "--out", tmp_path, *settings)
    assert [file.read_text().strip() for file in tmp_path.glob("*_kernel.py")] == [written]


def test_a_judges_answer_that_is_nested_without_end_is_only_invalid():
    deep = '{"scores": ' + "[" * 200_000 + "]" * 200_000 + ', "reason": ""}'
    assert "the judge gave no scores" in judged(deep, status=1).stderr


@pytest.mark.long
def test_a_judge_that_is_loading_is_waited_for():
    assert json.loads(judged(*[(503, {})] * 5, (200, judgement(4))).stdout)["reward"] > 0
