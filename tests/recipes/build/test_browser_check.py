"""A BrowserPlan as a recipe's acceptance check."""

import json

import pytest

from executor.browser.discovery import find_browser
from recipes.errors import RecipeError
from tests.support.recipes import CODE, write_recipe

SERVER = """
import os
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

from twice import double

Path("index.html").write_text(f"<h1>{double(NUMBER)}</h1>")
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), SimpleHTTPRequestHandler).serve_forever()
"""
STEPS = [
    {"action": "OPEN_PAGE", "parameters": {"url": "http://localhost:8000/"}},
    {"action": "ASSERT_TEXT", "parameters": {"selector": "h1", "text": "42", "timeout": 500}},
]


def carry(site, **payload):
    folder = write_recipe(site.recipes, "twice", acceptance={"serve": "python -m twice", "plan": "plan.json"})
    (folder / "plan.json").write_text(json.dumps({"artifact_type": "BrowserPlan", "payload": payload}))


def app(number):
    return {
        "write": {
            "$source_dir/__init__.py": CODE,
            "$source_dir/__main__.py": SERVER.replace("NUMBER", number),
        }
    }


@pytest.mark.skipif(not find_browser(), reason="No browser is installed.")
def test_the_gate_fails_on_a_wrong_page_and_the_matrix_cites_it_once_mended(site):
    carry(site, hosts=["localhost:8000"], steps=STEPS)
    objection = {"say": {"issues": [{"severity": "critical", "message": "The page is wrong"}]}}

    report = site.success(
        {"min_coverage": 10},
        implementer=app("20"),
        reviewer=[objection, {"say": {"issues": []}}],
        review_responder=app("21"),
        validator={"cite": ["browser"]},
    )

    assert "browser: step 2 failed" in site.agent.calls("reviewer")[0]["prompt"]
    assert report.gates[-1].summary == "2 steps passed"
    assert [(each.citation, each.kind) for each in report.matrix[0].evidence] == [("browser", "gate")]


def test_a_malformed_plan_is_found_before_any_agent_is_called(site):
    carry(site, hosts=["localhost:8000"], steps=[])

    with pytest.raises(RecipeError, match=r"plan\.json: .*steps"):
        site.plan()
