"""Kiro's bug-fix specs, and the files besides Markdown in a Spec Kit feature."""

import pytest

from recipes.errors import RecipeError
from recipes.parse.discover import load_recipes
from recipes.parse.recipe import read_recipe

BUGFIX = """# Bugfix Requirements Document

## Bug Analysis

### Current Behavior (Defect)

1.1 WHEN the cart is empty THEN the total crashes, though it SHOULD not

### Expected Behavior (Correct)

2.1 WHEN the cart is empty THEN the system SHALL show 0

2.2 WHEN it is slow THEN it SHALL stop after
2.5 seconds

### Unchanged Behavior (Regression Prevention)

3.1 WHEN it has items THEN the system SHALL CONTINUE TO add them
"""
CLAUSES = {
    "2.1": "WHEN the cart is empty THEN the system SHALL show 0",
    "2.2": "WHEN it is slow THEN it SHALL stop after 2.5 seconds",
    "3.1": "WHEN it has items THEN the system SHALL CONTINUE TO add them",
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def starting_with(form):
    """Return BUGFIX with each clause's number written in another form."""
    text = BUGFIX
    for number in ("1.1", *CLAUSES):
        text = text.replace(f"\n{number} ", f"\n{form.format(number)} ")
    return text


@pytest.mark.parametrize(
    "text",
    [
        BUGFIX,
        BUGFIX.replace("\n\n2.2", "  \n2.2"),
        BUGFIX.replace(" the system SHALL show 0", "\n\n- the system SHALL\n- show 0"),
        BUGFIX.replace("Behavior", "Verhalten").replace("(Defect)", "").replace("(Correct)", ""),
        BUGFIX.replace("\n", "\r\n").encode("utf-16"),
        *map(starting_with, ["**{}**", "- {}", "- [ ] **{}:**", "1.", "-", "#### {}\n\n"]),
    ],
    ids=range(11),
)
def test_expected_and_unchanged_behaviour_are_required_and_the_defect_is_not(tmp_path, text):
    write(tmp_path / "empty-cart", {"bugfix.md": text, "design.md": "# Design", ".config.kiro": "{}"})

    recipe = load_recipes(tmp_path)["empty-cart"]

    assert {each.id: each.text for each in recipe.requirements} == CLAUSES
    assert (recipe.changes_code, [*recipe.documents], recipe.notices) == (
        True,
        ["bugfix.md", "design.md"],
        (),
    )


def test_a_spec_with_both_files_keeps_the_requirements_of_both(tmp_path):
    feature = "### Requirement 2\n\n1. WHEN asked THE cart SHALL add\n"
    recipe = read_recipe(write(tmp_path, {"bugfix.md": BUGFIX, "requirements.md": feature}))

    assert [each.id for each in recipe.requirements] == ["2.1", "bugfix-2.1", "bugfix-2.2", "bugfix-3.1"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (BUGFIX.partition("### Expected")[0], 'bugfix.md:1: has nothing under "Expected Behavior"'),
        (BUGFIX.replace("2.2 ", "2.1 "), "bugfix.md:13: the number 2.1 is already used on line 11"),
    ],
    ids=["only-the-defect", "number-twice"],
)
def test_a_bugfix_that_cannot_be_read_says_why(tmp_path, text, error):
    with pytest.raises(RecipeError, match=error):
        read_recipe(write(tmp_path, {"bugfix.md": text}))


def test_contracts_are_part_of_a_feature_and_what_is_left_out_is_named(tmp_path):
    documents = {
        "spec.md": "- **FR-001**: It MUST wrap gifts\n",
        "contracts/openapi.yaml": "openapi: 3.1.0\n",
        "contracts/events/wrapped.ts": "export type Wrapped = {}\n",
        "schema.sql": "create table gifts ();\n",
    }
    others = {
        "contracts/flow.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        "mock.pdf": "%PDF",
        "contracts/.env": "A=b",
    }
    recipe = read_recipe(write(tmp_path, documents | others))

    assert recipe.documents == documents
    assert recipe.notices == ("not read as part of the spec: contracts/flow.png, mock.pdf",)
    assert (
        read_recipe(write(tmp_path, {"contracts/openapi.yaml": "openapi: 3.0.0\n"})).digest != recipe.digest
    )
