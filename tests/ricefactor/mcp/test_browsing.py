"""An agent drives a real browser, behind approval."""

import base64
import json
from io import BytesIO

import pytest
from PIL import Image

from ricefactor.approvals.actions import approve, find_proposal, reject
from ricefactor.mcp.replies import MAX_REPLY
from ricefactor.sessions.hosting import stop_browsers
from tests.executor.browser.site import Site

FORM = "<title>Shop</title><button onclick=\"this.textContent='Bought'; console.error('oops')\">Buy</button>"


@pytest.fixture
def site():
    with Site() as site:
        yield site
        stop_browsers()


def picture(result):
    return Image.open(BytesIO(base64.b64decode(result.content[1].data)))


def test_even_an_admins_session_waits_and_may_be_rejected(connect, owner, teammate, site):
    call = connect(owner)
    opened = call("browser_open", hosts=[site.host], title="Look at the shop")
    assert opened["status"] == "pending"
    refused = call.failing(
        "browser_command", id=opened["id"], action="OPEN_PAGE", parameters={"url": site.origin}
    )
    assert refused["error"]["code"] == "NOT_APPROVED" and not site.requests
    reject(teammate, find_proposal(teammate, opened["id"]), "Not today.")
    assert call("wait_for_decision", id=opened["id"])["decisions"][0]["reason"] == "Not today."
    assert "hosts" in call.failing("browser_open", hosts=["not a host"])["error"]["message"]


def test_an_approved_session_answers_with_pictures_and_bounded_text(call, teammate, site):
    session = call("browser_open", hosts=[site.host], full_page=True)["id"]
    request = find_proposal(teammate, session)
    approve(teammate, request, request.digest)
    assert call("wait_for_decision", id=session)["status"] == "active"

    def step(action, screenshot=True, **parameters):
        result = call.result(
            "browser_command", id=session, action=action, parameters=parameters, screenshot=screenshot
        )
        return result, json.loads(result.content[0].text)

    try:
        result, opened = step("OPEN_PAGE", url=site.page(FORM))
        assert (opened["title"], picture(result).size, "dom" in opened) == ("Shop", (1280, 720), False)
        reference = opened["snapshot"].partition('button "Buy" [')[2].partition("]")[0]
        result, clicked = step(
            "BATCH", False, steps=[{"action": "CLICK_ELEMENT", "parameters": {"selector": reference}}]
        )
        assert "Bought" in clicked["snapshot"] and clicked["consoleErrors"][0]["text"] == "oops"
        assert len(result.content) == 1 and "dom" not in clicked

        result, missed = step("CLICK_ELEMENT", selector="#absent", timeout=50)
        assert result.is_error and missed["error"]["code"] == "SELECTOR_NOT_FOUND" and picture(result)
        assert "CLICK_ELEMENT" in step("CLIK")[1]["error"]["message"]

        step("OPEN_PAGE", False, url=site.page(f"<p style='height: 2500px'>{'word ' * 8000}"))
        result, long = step("GET_DOM")
        assert len(result.content[0].text) <= MAX_REPLY and "characters cut]" in long["dom"]
        assert max(picture(result).size) == 1568
        assert [item["id"] for item in call("list_work")["open_sessions"]] == [session]
    finally:
        assert call("browser_close", id=session)["status"] == "closed"
