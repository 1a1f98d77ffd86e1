"""Every figure of Insights, against a history whose right figures were worked out before it was run."""

import html
import re
from datetime import timedelta
from itertools import pairwise
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.utils import timezone

from ricefactor.approvals.actions import withdraw
from ricefactor.artifacts.models import Artifact
from ricefactor.insights.templatetags.insights import percent, usd
from tests.ricefactor.insights.history import PERIOD, make_history, march

COLUMNS = (
    "proposed", "landed", "open", "dropped", "landed_without_revision", "share_without_revision", "undone",
    "caught", "charges", "cost_usd", "landed_with_cost", "cost_per_landed_usd",
)  # fmt: skip
COUNTS = {
    "total":         (10, 6, 2, 2, 5, 5 / 6, 2, 5, 6, 7.75, 3, 2.583333),
    "claude":        (4,  3, 0, 1, 2, 2 / 3, 1, 3, 5, 7.25, 3, 2.416667),
    "claude sonnet": (2,  1, 0, 1, 0, 0,     1, 2, 2, 4.25, 1, 4.25),
    "claude opus":   (2,  2, 0, 0, 2, 1,     0, 1, 3, 3,    2, 1.5),
    "codex":         (4,  2, 2, 0, 2, 1,     1, 2, 0, 0,    0, None),
    "codex ":        (4,  2, 2, 0, 2, 1,     1, 2, 0, 0,    0, None),
    "breaker":       (0,  0, 0, 0, 0, None,  0, 0, 1, 0.5,  0, None),
    "breaker haiku": (0,  0, 0, 0, 0, None,  0, 0, 1, 0.5,  0, None),
    "people":        (2,  1, 0, 1, 1, 1,     0, 0, 0, 0,    0, None),
}  # fmt: skip
CATCHES = {
    "failed_check": "redone, revised",
    "fixed_by_agent": "fixed",
    "broken_page": "faulty",
    "finding": "faulty",
    "weakened_tests": "flagged",
    "rewritten_tests": "faulty",
    "unnoticed_fault": "faulty",
    "secret": "flagged",
}
#: Each figure's changes, newest first.
ROWS = {
    "landed": "by hand, removed, redone, revised, rebased, fixed",
    "open": "faulty, innocent",
    "dropped": "withdrawn, flagged",
    "landed_without_revision": "by hand, removed, redone, rebased, fixed",
    "undone": "removed, revised",
    "landed_with_cost": "revised, rebased, fixed",
    "caught": "faulty, redone, flagged, revised, fixed",
    "unchecked": "faulty, withdrawn, by hand, removed, flagged",
    "without_waits": "faulty, withdrawn, by hand, innocent, removed, redone",
    **CATCHES,
}
#: The proposals, then the total, the median and the longest in minutes.
WAITS = {
    "reviewer": (4, 340, 45, 240),
    "reviewer ": (1, 240, 240, 240),
    "reviewer owner": (1, 60, 60, 60),
    "reviewer teammate": (2, 40, 20, 30),
    "answer": (1, 5, 5, 5),
    "answer teammate": (1, 5, 5, 5),
    "author": (1, 30, 30, 30),
    "checks": (1, 2, 2, 2),
}


@pytest.fixture
def history(owner, teammate, agent, repo):
    return make_history(owner, teammate, agent, repo)


def with_parts(rows, name, parts, part_name):
    for row in rows:
        yield row[name], row
        yield from ((f"{row[name]} {part[part_name]}", part) for part in row[parts])


def pick(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_every_figure(history, api, teammate):
    found = api(teammate).get("/insights", **PERIOD).json()

    groups = [("total", found["total"]), *with_parts(found["agents"], "name", "models", "name")]
    groups.append(("people", found["people"]))
    assert [(name, *pick([row], *COLUMNS)) for name, row in groups] == list(COUNTS.items())
    assert found["caught"] == {name: len(titles.split(", ")) for name, titles in CATCHES.items()}
    assert (found["unchecked"], found["without_waits"], found["unit"]) == (5, 6, "day")
    assert pick(found["intervals"], "landed", "open", "dropped", "cost_usd") == [
        (1, 0, 0, 2.5), (2, 0, 0, 3.25), (0, 0, 1, 1.25), (2, 0, 0, 0), (0, 1, 0, 0),
        (1, 0, 1, 0), (0, 0, 0, 0), (0, 0, 0, 0.75), (0, 0, 0, 0), (0, 1, 0, 0),
    ]  # fmt: skip
    assert [
        (name, (row["proposals"], *(row[f"{each}_seconds"] / 60 for each in ("total", "median", "longest"))))
        for name, row in with_parts(found["waits"], "party", "people", "person")
    ] == list(WAITS.items())
    assert pick(found["flaky_tests"], "repo", "check", "test", "changes") == [
        ("greeter", "unit", "test_a", 2),
        ("greeter", "unit", "test_b<i>", 1),
    ]
    assert pick(found["cost_by_purpose"], "name", "cost_usd") == [
        ("task", 6),
        ("build", 1.25),
        ("challenge", 0.5),
    ]
    assert pick(found["cost_by_person"], "name", "cost_usd") == [("teammate", 4.25), ("owner", 3), ("", 0.5)]
    assert found["own_key_cost_usd"] == 3
    assert pick(found["costliest_landed"], "title", "cost_usd") == [
        ("revised", 3),
        ("fixed", 2.5),
        ("rebased", 1.25),
    ]


def test_the_rows_of_each_figure(history, api, teammate):
    client = api(teammate)

    def rows(kind, **query):
        return client.get(f"/insights/{kind}", **PERIOD, **query).json()["items"]

    def titles(**query):
        return ", ".join(row["title"] for row in rows("changes", **query))

    assert {figure: titles(figure=figure) for figure in ROWS} == ROWS
    assert titles(agent="claude", model="opus") == titles(check="unit", test="test_a") == "rebased, fixed"
    assert (titles(agent=""), titles(check="other", test="test_a")) == ("withdrawn, by hand", "")
    assert [row["cost_usd"] for row in rows("changes", figure="landed")] == [None, None, None, 3, 1.25, 2.5]
    assert pick(rows("waits", party="reviewer", person="teammate"), "title", "seconds") == [
        ("revised", 600), ("revised", 1200), ("fixed", 600),
    ]  # fmt: skip
    assert pick(rows("waits", party="reviewer", person=""), "title") == [("flagged",)]
    assert pick(rows("charges", agent="claude", model="opus"), "cost_usd") == [(0.75,), (0.25,), (2,)]
    assert pick(rows("charges", own_key="true"), "person", "model") == [("owner", "sonnet")]
    first = client.get("/insights/changes", **PERIOD, limit=6).json()
    assert (len(first["items"]), len(rows("changes", cursor=first["next"]))) == (6, 4)
    undone = {each.title for each in Artifact.objects.filter(reverts=None) if each.was_undone()}
    assert undone == set(ROWS["undone"].split(", "))


def test_each_number_on_the_page_leads_to_rows_that_add_up_to_it(history, signed_in):
    page = signed_in.get("/insights/", PERIOD).text

    links = re.findall(r'href="(/insights/\w+/\?[^"]+)">(?:<strong>)?(\$[\d.]+|\d+)(?:<| change)', page)
    checked = 0
    for address, figure in dict.fromkeys((html.unescape(address), figure) for address, figure in links):
        if (
            dict(parse_qsl(urlsplit(address).query)).get("figure") != "landed_with_cost"
        ):  # That is a quotient.
            sums = re.search(r'id="sum">(.*?)<', signed_in.get(address).text)[1].split()
            assert figure == sums[2 if figure.startswith("$") else 0], address
            checked += 1
    assert checked > 70
    for said in (
        "83%",
        "45 min",
        "$2.58",
        "(3 of 6)",
        "Not recorded",
        "test_b&lt;i&gt;",
        "6 changes</a> for",
    ):
        assert said in page
    assert "$0.00</a>" not in page


def test_nothing_shows_from_repositories_that_one_may_not_see(
    history, api, owner, teammate, outsider, signed_in
):
    everything, client = api(owner).get("/insights", **PERIOD).json(), api(teammate)

    assert pick([everything["total"]], "proposed", "cost_usd") == [(11, 107.75)]
    assert (
        api(owner).get("/insights", repo="greeter", **PERIOD).json()
        == client.get("/insights", **PERIOD).json()
    )
    nothing = api(outsider).get("/insights", **PERIOD).json()
    assert (nothing["agents"], nothing["waits"], nothing["total"]["proposed"]) == ([], [], 0)
    for path in ("/insights", "/insights/changes", "/insights/waits", "/insights/charges"):
        assert "hidden" not in client.get(path, **PERIOD).text
        assert not re.search("hidden[-_ ](agent|model|test|change)", signed_in.get(f"{path}/", PERIOD).text)
        assert client.get(path, repo="hidden").status_code == 404
        assert signed_in.get(f"{path}/", {"repo": "hidden"}).status_code == 404


def test_an_agent_cannot_read_anothers_call_for_help(propose, api, teammate, agent):
    propose(by=teammate).waits.update(party="answer", code="HELP", reason="Sign in as ada")

    for user, reason in ((teammate, "Sign in as ada"), (agent, "")):
        assert [each["reason"] for each in api(user).get("/insights/waits").json()["items"]] == [reason]


def test_a_withdrawn_change_did_not_wait_for_its_author(propose, api, teammate, agent):
    withdraw(agent, propose())

    waits = {each["party"]: each for each in api(teammate).get("/insights").json()["waits"]}
    assert [each["person"] for each in waits["reviewer"]["people"]] == [""]


def test_periods(history, api, teammate, settings):
    client = api(teammate)

    def insights(**period):
        found = client.get("/insights", **period).json()
        assert sum(each["proposed"] for each in found["intervals"]) == found["total"]["proposed"]
        assert all(one["until"] == other["since"] for one, other in pairwise(found["intervals"]))
        return found["total"]["proposed"], found["unit"], len(found["intervals"])

    assert insights(since="2026-03-02T14:00:00 01:00", until="2026-03-04T12:00:00Z") == (2, "day", 3)
    assert insights(since="2026-03-02 13:00", until="2026-03-04t12:00:00.000000000z") == (2, "day", 3)
    assert insights(until="2026-03-02") == (4, "day", 30)
    assert insights(since="2026-01-01", until="2026-03-31") == (12, "week", 14)
    assert insights(since="2024-01-31", until="2026-03-31") == (12, "month", 27)
    assert insights(since="1970-01-01", until="2026-03-31") == (12, "year", 57)
    assert insights(since="2999-01-01") == (0, "day", 0)
    settings.TIME_ZONE = "America/New_York"  # The clocks change on 8 March.
    assert insights(**PERIOD) == (10, "day", 10)
    assert insights(since="2026-03-10", until="2026-03-10") == (2, "day", 1)
    history.wait(history.innocent, "budget", timezone.now() - timedelta(hours=2), None)
    history.wait(history.removed, "landing", march(4), 1)
    [wait] = client.get("/insights").json()["waits"]
    assert (wait["party"], wait["total_seconds"] // 3600) == ("budget", 2)


def test_bad_parameters_are_named(api, teammate, signed_in):
    client = api(teammate)
    for path, query, named in [
        ("", {"since": "last week"}, "since: give a date"),
        ("", {"since": "0001-01-01"}, "since: give a date"),
        ("", {"until": "9999-12-31"}, "until: give a date"),
        ("", {"since": "2026-03-02", "until": "2026-03-01"}, "until: the period must end after"),
        ("/changes", {"figure": "best"}, "figure: "),
        ("/waits", {"party": "godot"}, "party: "),
        ("/charges", {"purpose": "fun"}, "purpose: "),
    ]:
        for reply in (client.get(f"/insights{path}", **query), signed_in.get(f"/insights{path}/", query)):
            assert (reply.status_code, named in reply.text) == (422, True), query
    assert 'value="last week"' in signed_in.get("/insights/", {"since": "last week"}).text
    assert client.get("/insights/changes", agent="a\0b").json()["items"] == []
    assert "Nothing in this period" in signed_in.get("/insights/").text


def test_rounding_never_says_none_or_all_for_some():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "1%", "50%", "99%", "100%"]
    assert [usd(amount) for amount in (0, 0.001, 1234.5)] == ["$0.00", "<$0.01", "$1,234.50"]
