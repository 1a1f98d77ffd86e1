"""A task as one conversation, on its page, in the API and in its log."""

import json
import re

import pytest

from executor.agents.transcript import MAX_TEXT, Transcript
from recipes.agents.answers import without_answer
from ricefactor.approvals.actions import request_changes
from ricefactor.approvals.comments import comment
from ricefactor.builds import conversation
from ricefactor.builds.agents import add_agent
from ricefactor.builds.tasking import request_task, tell
from ricefactor.checks.configuration import save_check
from ricefactor.cli.conversation import conversation_text
from tests.support.sandbox import needs_sandbox
from tests.support.secrets import TOKEN


def prints(*events):
    """Shell commands that print events as the Claude CLI does."""
    return "cat <<'END'\n" + "\n".join(map(json.dumps, events)) + "\nEND\n"


def block(speaker, **fields):
    return {"type": speaker, "message": {"content": [fields]}}


def runs(name, command, output, is_error=False):
    return prints(
        block("assistant", type="tool_use", id=name, name="Bash", input={"command": command}),
        block("user", type="tool_result", tool_use_id=name, content=output, is_error=is_error),
    )


def answers(words="", **answer):
    text = f"{words}\n```json\n{json.dumps(answer)}\n```"
    return prints(block("assistant", type="text", text=text), {"type": "result", "result": text})


@pytest.fixture
def talked(tmp_path, owner, repo):
    """A task whose agent asked a question, got its answer, failed a check and mended that."""
    program = tmp_path / "claude"
    program.write_text(f"""#!/bin/sh
case "$(cat)" in
*'fix the cause now'*) rm oops
{answers(summary="Greets in **French**.")};;
*'Use French'*) touch oops notes.txt
{runs("b", "touch oops notes.txt", "")}{answers(summary="")};;
*)
{prints(block("assistant", type="text", text="I will run the tests first."))}\
{runs("a", "pytest -q", f"Exit code 2{chr(10)}<b>1 failed</b> with {TOKEN}", True)}\
{answers("One thing is unclear.", question="Which language?")};;
esac""")
    program.chmod(0o755)
    add_agent(owner, "helper", "", preset="claude", command=str(program), model_name="small-1")
    save_check(owner, repo, "tests", command="! test -e oops || { echo Found an Oops; false; }")
    build = request_task(owner, repo, "Greet warmly")
    tell(owner, build, "Use French")
    assert build.state == "success", build.failure
    return build


@needs_sandbox
def test_a_task_reads_as_one_conversation(talked, owner, teammate, api, signed_in, monkeypatch):
    items = api(teammate).get(f"/builds/{talked.pk}/messages").json()["items"]
    assert [(each["kind"], each["text"], each["status"]) for each in items if each["kind"] != "step"] == [
        ("request", "Greet warmly", ""),
        ("message", "I will run the tests first.", ""),
        ("command", "pytest -q", "failed"),
        ("message", "One thing is unclear.", ""),
        ("question", "Which language?", ""),
        ("answer", "Use French", ""),
        ("command", "touch oops notes.txt", "passed"),
        ("check", "Checks: the check tests failed", "failed"),
        ("message", "Greets in **French**.", ""),
        ("check", "Checks: tests passed", "passed"),
        ("revision", "proposed its work", ""),
    ]
    assert (items[2]["exit_code"], items[2]["output"]) == (2, "<b>1 failed</b> with [masked: github-pat]")
    assert "Found an Oops" in next(each["output"] for each in items if each["kind"] == "check")

    page = signed_in.get(talked.get_absolute_url()).text
    assert "&lt;b&gt;1 failed" in page and "exit 2" in page and "<strong>French</strong>" in page
    log = "\n".join(line.text for run in talked.runs for line in run.lines.all())
    assert "Tool: pytest -q\n  <b>1 failed</b> with [masked: github-pat]\nExit status 2" in log
    assert "The agent asks: Which language?" in log and "The agent is told: Use French" in log
    printed = conversation_text(talked)
    assert "$ pytest -q [exit 2]\n    <b>1 failed" in printed and "helper asked: Which language?" in printed
    words = re.sub("<[^>]*>", " ", page[page.index("<main") :]) + log + printed
    assert not re.findall(r"(?i)recipe|\bround|implementer|solver|responder|\[task\]", words)

    [path] = talked.result.touched_paths()
    comment(teammate, talked.result, "This word", path=path, line=1)
    request_changes(teammate, talked.result, talked.result.digest, "Shorter")
    talked.refresh_from_db()
    whole = conversation.read(talked).items
    assert [(each.by, each.action, each.text) for each in whole if each.kind == "review"] == [
        (str(teammate), f"commented on {path}:1", "This word"),
        (str(teammate), "requested changes", "Shorter"),
    ]
    monkeypatch.setattr(conversation, "PAGE", 4)
    pages = [conversation.read(talked)]
    while pages[0].earlier:
        pages.insert(0, conversation.read(talked, pages[0].earlier))
    assert [each for page in pages for each in page.items[1:]] == whole[1:]

    talked.entries.all().delete()  # As for a task from a release that stored none.
    monkeypatch.undo()
    assert "Which language?" in [each.text for each in conversation.read(talked).items]


def test_long_output_keeps_both_ends_and_a_cut_off_command_is_no_success():
    shown, logged = [], []
    transcript = Transcript(logged.append, shown.append)
    call = transcript.call("1")
    call.title, call.is_command = "seq 99999", True
    for number in range(0, 100_000, 1000):
        call.add_output("".join(f"{each}\n" for each in range(number, number + 1000)))
    transcript.close()

    [entry] = shown
    assert (entry.status, entry.exit_code, len(entry.output) <= MAX_TEXT) == ("stopped", None, True)
    assert re.fullmatch(r"0\n1\n[\d\n]+\[… left out …\][\d\n]+99999", entry.output)


def test_a_recipes_log_has_no_output_since_that_may_be_a_held_out_test():
    logged = []
    transcript = Transcript(logged.append)
    call = transcript.call("1")
    call.title, call.is_command, call.output, call.status = "cat holdout/test_it.py", True, "hidden", "passed"
    transcript.update(call)

    assert logged == ["Tool: cat holdout/test_it.py"]


@pytest.mark.parametrize(
    ("message", "rest"),
    [
        ('{"title": "A", "summary": "B"}', ""),
        ('Done.\n```json\n{\n  "summary": "B"\n}\n```\nBye.', "Done.\n\nBye."),
        ('```\nls\n```\n{"question": "B?"}', "```\nls\n```"),
        ('It returns {"total": 3}, not {"summary": ', 'It returns {"total": 3}, not {"summary": '),
    ],
)
def test_an_answers_json_is_no_part_of_the_message(message, rest):
    assert without_answer(message) == rest
