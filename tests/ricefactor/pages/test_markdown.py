"""Descriptions and comments are Markdown that runs nothing, loads nothing and hides nothing."""

import re
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
from hypothesis import given, settings, strategies as st

from executor.forges import issues_url
from ricefactor.approvals.comments import comment
from ricefactor.artifacts.actions import describe
from ricefactor.dashboard.markdown import markdown
from ricefactor.lib.hidden import has_hidden
from ricefactor.repos.models import Repository

FORGE = SimpleNamespace(issues_url="https://forge.test/a/b/issues")
TAGS = "a blockquote br code div em h3 h4 h5 h6 hr li ol p pre s span strong table tbody td th thead tr ul"


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(html)
        self.links = [attributes["href"] for _, attributes in self.tags if "href" in attributes]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


PIECES = [
    *("WORD", "WORD", " ", "\n", "\n\n", "    ", "# ", "> ", "- ", "7. ", "*", "**", "~~", "`", "```", "\\"),
    *("[", "]", "(", ")", "![", "](", "]: ", '"', "'", "<", ">", "|", "\n-|-\n", "\n---\n", "#1", "&#8238;"),
    *("<!-- WORD -->", "<script>", "<img src=x onerror=WORD>", "[//]: # (WORD)", "<details>", "> " * 30),
    *("[WORD](javascript:WORD)", "[](http://WORD 'WORD')", "![WORD](https://WORD)", "<data:WORD>", "//WORD"),
    *('http://x/"onclick=', "[![WORD](http://WORD)](http://WORD)", "\u202e", "\u200b", "\xa0", "\r", "\0"),
]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join))
def test_no_text_runs_loads_or_hides_anything(text):
    page = Parsed(markdown(text, FORGE))
    for tag, attributes in page.tags:
        assert tag in TAGS.split()
        assert set(attributes) <= {"href", "rel", "class", "title", "value"}
    assert all(re.match("https?://|mailto:", link) for link in page.links)
    assert page.text.count("WORD") == text.count("WORD")
    assert not has_hidden(page.text)
    for hidden in "\u202e\u200b\xa0\0":
        assert page.text.count(f"U+{ord(hidden):04X}") == text.count(hidden)


def test_python_names_and_a_diff_without_a_fence_keep_their_characters():
    diff = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-    a * b * c\n+ # d\n"
    assert Parsed(markdown(f"I edited __init__.py\n\n{diff}")).text == f"I edited __init__.py{diff}"


def test_issue_numbers_are_links_except_in_code_and_addresses():
    text = "Fixes #1 (#2), not `#3`, a#4, #5x, &#6; or [#7](http://x/)\n\n    #8\n\nhttp://x/#9."
    issues = [f"{FORGE.issues_url}/{number}" for number in (1, 2)]
    assert Parsed(markdown(text, FORGE)).links == [*issues, "http://x/", "http://x/#9"]
    assert Parsed(markdown("Fixes #1")).links == []


@pytest.mark.parametrize(
    ("url", "policy", "expected"),
    [
        ("git@github.com:a/b.git", {}, "https://github.com/a/b/issues"),
        ("https://me:secret@gitlab.com/a/b/c.git", {}, "https://gitlab.com/a/b/c/-/issues"),
        ("http://host:3000/git/a/b.git", {}, "http://host:3000/git/a/b/issues"),
        ("ssh://git@host:22/a/b", {"kind": "gitea", "address": "https://web/x"}, "https://web/x/a/b/issues"),
        ("file:///srv/b.git", {}, ""),
    ],
)
def test_the_address_of_a_repositorys_issues(url, policy, expected):
    assert issues_url(url, **policy) == expected


def test_a_proposal_links_to_its_own_forge(pending):
    pending.repository = Repository(pk=pending.repository_id, url="https://github.com/a/b.git")
    assert Parsed(markdown("#3", pending)).links == ["https://github.com/a/b/issues/3"]


def test_the_review_page_renders_markdown_and_counts_a_rename_once(propose, agent, teammate, as_user):
    artifact = propose("diff --git a/app.py b/new.py\nrename from app.py\nrename to new.py\n")
    describe(agent, artifact, "Rename", "It is **shorter**.")
    comment(teammate, artifact, "- `new.py`")
    page = as_user(teammate).get(artifact.get_absolute_url()).text
    assert "<strong>shorter</strong>" in page
    assert "<li><code>new.py</code></li>" in page
    assert re.findall(r">(\d+) files?\b", page) == ["1", "1", "1"]
