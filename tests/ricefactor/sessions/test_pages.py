import re

from ricefactor.sessions.models import Secret
from tests.executor.browser.conftest import step
from tests.ricefactor.sessions.conftest import plan


def test_a_plan_is_reviewed_as_sentences(signed_in, propose, site):
    steps = [step("OPEN_PAGE", url="http://other.test/"), step("INPUT_TEXT", selector="#q", text="<b>${key}")]

    html = signed_in.get(propose(plan(site, *steps, secrets=["key"])).get_absolute_url()).text

    assert "Type “&lt;b&gt;${key}” into #q" in html
    assert "is outside the plan's hosts" in html


def test_a_pending_session_shows_its_hosts_and_the_decision(signed_in, open_as, agent, site):
    html = signed_in.get(f"{open_as(agent, repo='greeter').path}/").text

    assert site.host in html
    assert "Approve" in html


def test_the_timeline_marks_targets_and_keeps_page_text_inert(signed_in, open_as, teammate, site):
    place = "position:absolute;left:100px;top:2000px;width:50px;height:20px"
    link = f"<a href={site.page('next')} style='{place}'>go</a>"
    session = open_as(teammate)
    session.ok("OPEN_PAGE", url=site.page(f"<script>console.error('<img src=x>')</script>{link}"))
    session.ok("CLICK_ELEMENT", selector="a")
    session.send("CLICK_ELEMENT", selector="#gone", timeout=0)

    html = signed_in.get(f"{session.path}/").text
    assert re.findall(r'class="target" x="(\d+)" y="(\d+)"', html) == [("95", "1995")]
    assert 'viewBox="0 1300 1280 720"' in html
    assert "&lt;img src=x&gt;" in html
    assert "SELECTOR_NOT_FOUND" in html

    dom = signed_in.get(f"{session.path}/steps/1/dom.txt")
    assert (dom["Content-Type"], dom["X-Content-Type-Options"]) == ("text/plain; charset=utf-8", "nosniff")
    assert "<script>console" in dom.text
    assert session.id in signed_in.get("/sessions/").text

    signed_in.post(f"{session.path}/close/")
    assert signed_in.post(f"{session.path}/plan/", {"repo": "greeter"}).url.startswith("/artifacts/")
    assert session.state()["status"] == "closed"


def test_the_timeline_shows_each_step_in_the_window_that_it_had(signed_in, open_as, teammate, site):
    session = open_as(teammate)
    session.ok("OPEN_PAGE", url=site.page("<p style='height:3000px'>"))
    session.ok("RESIZE", width=1400, height=900)

    html = signed_in.get(f"{session.path}/").text

    assert re.findall(r'viewBox="0 0 (\d{4} \d+)"', html) == ["1280 720", "1400 900"]


def test_a_secret_is_added_once_never_shown_and_removed(client, owner, site):
    client.force_login(owner)

    def change(**form):
        return client.post("/sessions/access/secrets/", form, follow=True).text

    added = change(name="key", hosts=site.host, value="walrus4821")
    assert "Added." in added and site.host in added and "walrus4821" not in added
    assert "Remove it first" in change(name="key", hosts=site.host, value="other")
    assert "Removed." in change(remove=Secret.objects.get().pk)
    assert not Secret.objects.exists()
