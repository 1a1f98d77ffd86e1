"""The demo's agent. It is a script and no model: it makes edits that were written beforehand."""

import json
import os
import re
import sys
from pathlib import Path

#: What a task's step claims to have cost, so that Insights has a cost to show.
_MADE_UP_COST_USD = 0.25
_TEST = """import unittest

from shop.wrapping import wrapping_cost


class WrappingTest(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual(wrapping_cost({tins}), {cents})
"""
_CODE = '''"""What gift wrapping costs, in cents."""

PER_TIN = 150
AT_MOST = 600


def wrapping_cost(tins):
    return min(tins * PER_TIN, AT_MOST)
'''
_CHALLENGE = """import unittest

from shop.loyalty import free_tins


class TenTinsTest(unittest.TestCase):
    def test_ten_tins_earn_one(self):
        self.assertEqual(free_tins(10), 1)
"""


def challenge(diff: str) -> object:
    """Hand in a test of the request's own example, for the one change that this script knows."""
    if "b/shop/loyalty.py" not in diff:
        return {"findings": []}
    Path(test := "tests/test_ten_tins.py").write_text(_CHALLENGE)
    claim = "A customer who has bought exactly ten tins gets no free tin."
    return {"findings": [{"claim": claim, "test": test, "quote": "Ten tins earn one free tin"}]}


def do_task(text: str, prompt: str) -> dict[str, object]:
    """Write one page. For the returns policy, first ask a question and wait for a number of days."""
    summary = "Scripted for the demo: no model wrote this, and its cost is made up."
    if "returns" not in text:
        Path("CONTRIBUTING.md").write_text("# Contributing\n\nRun the tests with `python -m unittest`.\n")
        return {"title": "Say how to run the tests", "summary": summary}
    if not (days := re.findall(r"(\d+) days", prompt)):
        return {"question": "How long do customers have to return a tin? Answer with a number and “days”."}
    Path("RETURNS.md").write_text(f"# Returns\n\nSend an unopened tin back within {days[-1]} days.\n")
    return {"title": "Add a returns policy", "summary": summary}


def answer(task: dict[str, str]) -> object:
    """Do one role's step."""
    if task["role"] == "challenger":
        return challenge(Path(task["diff"]).read_text(errors="replace"))
    if "task" in task:
        return do_task(task["task"], sys.stdin.read()) | {"cost_usd": _MADE_UP_COST_USD}
    if task["role"] == "test_generator":
        Path("tests/test_wrapping.py").write_text(_TEST.format(name="two_tins", tins=2, cents=300))
        (hidden := Path(task["holdout_dir"], "tests")).mkdir(exist_ok=True)
        (hidden / "test_wrapping_cap.py").write_text(_TEST.format(name="cap", tins=9, cents=600))
    elif task["role"] == "implementer":
        Path("shop/wrapping.py").write_text(_CODE)
    claims = [
        {"id": name, "satisfied": True, "evidence": ["tests", "shop/wrapping.py:8"]}
        for name in ("FR-1", "FR-2")
    ]
    return {"reviewer": {"issues": []}, "validator": {"requirements": claims}}.get(
        task["role"], {"summary": "Done."}
    )


if __name__ == "__main__":
    json.dump(answer(json.loads(Path(os.environ["RICEFACTOR_TASK"]).read_text())), sys.stdout)
