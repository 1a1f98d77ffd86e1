"""What holds for every input to the recipe parser and the graph."""

import json
import keyword
import re
import sys
from pathlib import Path

from hypothesis import given, settings, strategies as st

from recipes.errors import RecipeError
from recipes.graph import groups
from recipes.layout import package_name
from recipes.parse.manifest import parse_manifest
from recipes.parse.requirements import parse_requirements

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)

LEVELS = {"MUST": "MUST", "SHALL": "MUST", "SHOULD": "SHOULD", "MAY": "MAY", "COULD": "MAY"}
STYLES = [
    "**{id}** ({word}): {text}",
    "**{id}**: It {word} {text}",
    "{id}: It {word} {text}",
    "[{id}] {word} {text}",
]
NOISE = ["", "Some prose.", "### An area", "```\n- MUST not count\n```", "<!-- - MUST not count -->"]
words = st.lists(st.sampled_from(["add", "naïve", "`x_1`", "(twice)", "10%", "a|b"]), min_size=1, max_size=5)
entries = st.tuples(
    *map(st.sampled_from, (list(LEVELS), STYLES, ["-", "*", "1."], NOISE)), words.map(" ".join)
)


@quick
@given(st.lists(entries, min_size=1, max_size=8))
def test_every_written_requirement_is_read_once_in_order(written):
    blocks = [
        f"{noise}\n\n{bullet} {style.format(id=f'FR-{number}', word=word, text=text)}\n\n"
        for number, (word, style, bullet, noise, text) in enumerate(written)
    ]
    items = parse_requirements("".join(blocks), Path("r.md")).items

    assert [(each.id, each.level) for each in items] == [
        (f"FR-{n}", LEVELS[e[0]]) for n, e in enumerate(written)
    ]
    assert all(each.text.endswith(entry[-1]) for each, entry in zip(items, written, strict=True))


PIECES = [
    "\n",
    "- ",
    "  ",
    "# ",
    "Requirements",
    "MUST",
    "**",
    "R1",
    ": ",
    "(",
    ")",
    "|",
    "-|",
    "```",
    "<!--",
    "> ",
]


@quick
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join))
def test_any_text_gives_unique_ids_or_an_error_with_a_real_line(text):
    try:
        ids = [each.id for each in parse_requirements(text, Path("r.md")).items]
    except RecipeError as error:
        assert 1 <= int(re.match(r"r\.md:(\d+): ", str(error))[1]) <= len(text.splitlines()) + 1
    else:
        assert len(set(ids)) == len(ids) > 0


KEYS = "name dependencies internal external python metadata components exports version acceptance serve plan"
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "a", "six>=1", "-e .", "'"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=12,
)


@quick
@given(values)
def test_any_json_gives_a_manifest_or_an_error_with_a_line(value):
    try:
        manifest = parse_manifest(json.dumps(value, indent=1), Path("components.json"))
    except RecipeError as error:
        assert re.match(r"components\.json:\d+: ", str(error))
    else:
        assert all(package[0].isalnum() for package in manifest.python_packages)


@quick
@given(st.text(min_size=1) | st.sampled_from(["json", "class", "pytest", "2d", "../up"]))
def test_any_name_gives_a_package_that_can_be_imported(name):
    package = package_name(name)
    assert package.isidentifier() and not keyword.iskeyword(package)
    assert package not in {*sys.stdlib_module_names, "pytest"}


@quick
@given(st.lists(st.sets(st.integers(0, 5), max_size=2), min_size=6, max_size=6))
def test_any_graph_gives_an_order_or_a_real_cycle(edges):
    graph = {str(number): [str(each) for each in needs] for number, needs in enumerate(edges)}
    try:
        step = {name: number for number, group in enumerate(groups(graph)) for name in group}
    except RecipeError as error:
        path = str(error).partition(": ")[2].split(" -> ")
        assert path[0] == path[-1]
        assert all(path[index + 1] in graph[name] for index, name in enumerate(path[:-1]))
    else:
        assert all(step[name] == max((step[each] + 1 for each in graph[name]), default=0) for name in graph)
