"""Recipes past the thresholds are split, with nothing lost."""

import pytest

from recipes.decomposition import check_split
from recipes.errors import RefusedError
from recipes.parse.recipe import read_recipe
from recipes.state import Part
from tests.support.recipes import write_recipe

THREE = "- **R1**: MUST a\n- **R2**: MUST b\n- **R3**: SHOULD c\n"


def part(name, ids, *dependencies):
    return {"name": name, "requirements": ids.split(), "dependencies": list(dependencies)}


@pytest.mark.parametrize(
    ("recipe", "decompose"),
    [
        ({"requirements": "- MUST a\n" * 20 + "- SHOULD b\n"}, False),
        ({"requirements": "- MUST a\n" * 21}, True),
        ({"requirements": "### A\n- MUST a\n### B\n- MUST a\n### C\n- MUST a\n"}, False),
        ({"requirements": "".join(f"### {area}\n- MUST a\n" for area in "ABCD")}, True),
        ({"components": list("abcdefghij")}, False),
        ({"components": list("abcdefghijk")}, True),
    ],
)
def test_thresholds(site, recipe, decompose):
    write_recipe(site.recipes, "twice", **recipe)
    assert site.plan()["twice"]["decompose"] is decompose


def test_parts_are_built_and_the_decision_is_remembered(site):
    write_recipe(site.recipes, "twice", requirements=THREE)
    site.agent.play(decomposer={"say": {"recipes": [part("top", "R2 R3", "twice"), part("twice", "R1")]}})
    settings = {"max_requirements": 1}

    outcome = site.build(settings)

    assert [(each.name, each.status) for each in outcome.recipes] == [
        (name, "built") for name in ("twice-twice", "top", "twice")
    ]
    given = {
        call["recipe"]: [each["id"] for each in call["requirements"]]
        for call in site.agent.calls("implementer")
    }
    assert given == {"twice-twice": ["R1"], "top": ["R2", "R3"]}
    assert site.plan(settings)["twice"]["parts"] == ["twice-twice", "top"]
    site.apply(outcome)
    assert {each.status for each in site.build(settings).recipes} == {"skipped"}
    assert len(site.agent.calls("decomposer")) == 1

    whole = site.build()
    assert whole.change.after["src/top/__init__.py"] is None
    assert whole.change.after["src/twice/__init__.py"] is not None


def test_a_lost_requirement_fails_the_recipe(site):
    write_recipe(site.recipes, "twice", requirements=THREE)
    lossy = {"say": {"recipes": [part("a", "R1"), part("b", "R2")]}}

    assert (
        site.failure({"max_requirements": 1}, decomposer=lossy) == "The decomposition lost requirements: R3."
    )
    assert site.agent.roles() == ["decomposer"]


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([part("a", "R1 R2 R3 R4")], "unknown requirements: R4"),
        ([part("a", "R1 R2 R3"), part("b", "")], "no requirement: b"),
        ([part("a-b", "R1 R2"), part("a_b", "R3")], "names that differ"),
        ([part("a", "R1 R2", "c"), part("b", "R3")], "unknown recipes: c"),
        ([part("a", "R1 R2", "b"), part("b", "R3", "a")], "a -> b -> a"),
    ],
)
def test_a_split_that_cannot_be_built_is_refused(tmp_path, parts, cause):
    recipe = read_recipe(write_recipe(tmp_path, "big", requirements=THREE))
    with pytest.raises(RefusedError, match=cause):
        check_split(recipe, [Part(**each) for each in parts], lambda name: False)
