"""What a reviewer reads is exactly what the change holds."""

import html
import re

import pytest
from hypothesis import given, settings, strategies as st

from executor.code.change import Change, FileChange, FileState
from executor.code.files import EXECUTABLE, SYMLINK
from ricefactor.dashboard.diffs.layout import PAGE_LINES, PART_LINES, lay_out
from ricefactor.dashboard.diffs.markup import render_part
from ricefactor.dashboard.diffs.parse import parse_change, parse_diff

ENDINGS = {"LF": "\n", "CRLF": "\r\n", "none": ""}


def shown(before, after, path="app.py", old_path=None):
    old, new = (FileState(side) if isinstance(side, bytes) else side for side in (before, after))
    change = FileChange((old_path or path) if old else None, path if new else None, old, new)
    [file] = parse_change(Change((change,)))
    return file


def markup(file):
    [(_, parts)] = lay_out([file])
    return "".join(render_part(part) for part in parts)


def rebuilt(lines, without):
    return "".join(line.text + ENDINGS[line.ending] for line in lines if line.kind != without).encode()


awkward_lines = st.sampled_from(
    [
        "",
        "x = 1",
        '"""',
        "-- a/x",
        "++ b/x",
        "@@ -1 +1 @@",
        "diff --git a/x b/x",
        "\\ No",
        "a\r",
        "<b>&",
        "\f",
    ]
)
texts = st.builds(
    lambda top, middle, bottom, end: ("\n".join([*top, *middle, *bottom]) + end).encode(),
    st.lists(awkward_lines, max_size=3),
    st.just([f"same {number}" for number in range(12)]),
    st.lists(awkward_lines, max_size=3),
    st.sampled_from(["\n", "\r\n", "end"]),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(texts, texts)
def test_the_whole_file_view_rebuilds_both_sides_with_their_numbers(before, after):
    whole = shown(before, after).whole

    assert (rebuilt(whole, "add"), rebuilt(whole, "del")) == (before, after)
    for side in ("old", "new"):
        numbers = [getattr(line, side) for line in whole if getattr(line, side)]
        assert numbers == list(range(1, len(numbers) + 1))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.text("ab <>&\"'#(){}/*\\`$\n", max_size=60), st.sampled_from(["a.py", "a.html", "a.md", "a.ts", "a"])
)
def test_highlighting_never_alters_the_text(text, path):
    file = shown(b"a b\n", f"{text}\n".encode(), path)

    cells = re.findall(r"<code>(.*?)</code>", markup(file))

    assert [html.unescape(re.sub("</?span[^>]*>", "", cell)) for cell in cells] == [
        line.text for line in file.lines
    ]


@pytest.mark.parametrize("path", ["a b/c d.txt", 'say "hi".txt', "naïve/日本.py", "tab\there", "b/a b/a"])
def test_paths_are_decoded(path):
    assert shown(b"1\n", b"2\n", path).path == path
    assert shown(None, b"", path).path == path
    assert shown(b"1\n", None, path).path == path
    moved = shown(b"1\n", b"1\n", path, old_path=f"old/{path}")
    assert (moved.status, moved.old_path, moved.path) == ("renamed", f"old/{path}", path)


def test_a_diff_without_git_headers_is_still_read():
    text = "--- a/one\n+++ b/one\n@@ -1 +1 @@\n-a\n+b\n--- /dev/null\n+++ b/two\n@@ -0,0 +1 @@\n+c\n"

    assert [(file.path, file.added, file.removed) for file in parse_diff(text)] == [
        ("one", 1, 1),
        ("two", 1, 0),
    ]


@pytest.mark.parametrize(
    ("before", "after", "remarks"),
    [
        (b"a\n", b"b\n", []),
        (b"a\r\n", b"b\r\n", ["CRLF"]),
        (b"a\r\n", b"a\n", ["Line endings: CRLF → LF"]),
        (b"a\n", b"a\nb\r\n", ["Mixed line endings"]),
        (b"a\n", FileState(b"a\n", EXECUTABLE), ["Mode: regular → executable"]),
        (None, FileState(b"../elsewhere", SYMLINK), ["Symbolic link"]),
        (FileState(b"here", SYMLINK), FileState(b"there", SYMLINK), ["Symbolic link"]),
        (b"caf\xe9\n", "café\n".encode(), ["Converted to UTF-8"]),
        ("café\n".encode(), b"caf\xe9\n", ["Not UTF-8"]),
    ],
)
def test_changes_that_lines_do_not_show_are_named(before, after, remarks):
    assert shown(before, after).remarks == remarks


def test_line_ends_are_marked_where_they_matter():
    assert markup(shown(b"a\n", b"a\nb\r\n")).count(">CRLF<") == 1
    assert "CRLF" not in markup(shown(b"a\r\n", b"b\r\n"))
    assert markup(shown(b"a\n", b"a")).count("No newline at end of file") == 1


@pytest.mark.parametrize("character", "\u202e\u2066\u200b\ufeff\u00a0\u3164\U000e0041\r\x1b\u2028")
def test_hidden_characters_are_replaced_by_a_label(character):
    file = shown(b"x = 1\n", f"x = 1  # {character}ok\n".encode())

    assert file.adds_hidden
    assert f"U+{ord(character):04X}" in markup(file)
    assert character not in markup(file)


def test_ordinary_text_in_any_script_is_left_alone():
    assert not shown(b"", "\tcafé 日本語 שלום ❤️\n".encode()).adds_hidden


def test_only_the_words_that_changed_are_marked():
    page = markup(shown(b"total = price * count\n", b"check()\ntotal = price * amount\n"))

    assert re.findall(r'word">(.*?)<', page) == ["count", "amount"]


def test_a_hunk_that_starts_inside_a_docstring_is_coloured_as_in_its_file():
    top = 'def f():\n    """One.\n' + "\n    More.\n" * 4 + '    """\n'

    page = markup(shown(f"{top}    return 1\n".encode(), f"{top}    return 2\n".encode()))

    assert page.count('<span class="keyword">return</span>') == 2


def test_a_long_diff_is_cut_into_bounded_parts_that_lose_no_line():
    before, after = ("".join(f"{word} {n}\n" for n in range(2000)).encode() for word in ("old", "new"))
    file = shown(before, after)

    [(_, parts)] = lay_out([file])

    lines = [line for part in parts for block in part.blocks for line in block.lines]
    assert (rebuilt(lines, "add"), rebuilt(lines, "del")) == (before, after)
    assert max(part.size for part in parts) < 1.2 * PART_LINES
    assert 0 < sum(part.size for part in parts if part.inline) <= PAGE_LINES
