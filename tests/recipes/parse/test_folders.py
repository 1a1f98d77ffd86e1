"""A recipe's JSON, its files and its siblings."""

import json

import pytest

from recipes.errors import RecipeError
from recipes.parse.recipe import read_recipe
from recipes.project import load_project
from recipes.starter import write_starter
from tests.support.recipes import write_recipe


def read(tmp_path, **files):
    folder = write_recipe(tmp_path, "app")
    (folder / "components.json").unlink()
    for name, content in files.items():
        (folder / f"{name}.json").write_text(
            content if isinstance(content, str) else json.dumps(content, indent=1)
        )
    return read_recipe(folder)


@pytest.mark.parametrize(
    ("files", "recipes", "packages"),
    [
        ({"components": {}}, [], []),
        ({"components": {"dependencies": ["a"]}, "dependencies": {"dependencies": ["b"]}}, ["b"], []),
        ({"components": {"dependencies": ["a"]}, "dependencies": {"dependencies": []}}, [], []),
        ({"components": {"dependencies": ["a"]}, "dependencies": {"python": ["six"]}}, ["a"], ["six"]),
        ({"dependencies": ["a"]}, ["a"], []),
        ({"dependencies": {"python": ["asyncio", "six>=1 (for text)"], "system": ["redis"]}}, [], ["six>=1"]),
        ({"components": {"dependencies": {"a": "^1.0"}, "python": ">=3.11"}}, ["a"], []),
        (
            {"components": {"metadata": {"python_dependencies": {"six": "1.2", "attrs": "*"}}}},
            [],
            ["six==1.2", "attrs"],
        ),
        (
            {
                "dependencies": {
                    "dependencies": {
                        "internal": [{"component": "a", "required": True}],
                        "external": [
                            {"package": "six", "version": ">=1"},
                            {"package": "sockets", "version": "builtin"},
                            {"package": "huge", "required": False},
                        ],
                    }
                }
            },
            ["a"],
            ["six>=1"],
        ),
    ],
)
def test_shapes_of_dependencies(tmp_path, files, recipes, packages):
    recipe = read(tmp_path, **files)
    assert (recipe.name, [each.name for each in recipe.mentions], [*recipe.python_packages]) == (
        "app",
        recipes,
        packages,
    )


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ('{\n "name": "a",\n "x": }', ":3: is not valid JSON"),
        ("{\n<<<<<<< HEAD\n}\n=======\n}\n>>>>>>> other", ":2: holds a merge conflict marker"),
        ({"name": "a", "dependencies": 3}, ':3: "dependencies" must be a list'),
        ({"python": ["--index-url=x"]}, ":3: .* is not a Python package"),
        ({"python": ["a @ file:///a.whl"]}, ":3: .* is a URL or a file"),
        ({"language": "Go"}, ":2: only Python recipes"),
        ({"acceptance": {"serve": "app", "plan": "../plan.yaml"}}, ':2: "acceptance" needs'),
        ({"dependencies": ["a"] * 2001}, ":2: .* more than 2,000 entries"),
        pytest.param("[" * 100_000, ":1: is nested too deeply", id="nested"),
    ],
)
def test_errors_name_the_file_and_line(tmp_path, content, error):
    with pytest.raises(RecipeError, match=f"app/components.json{error}"):
        read(tmp_path, components=content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_how_an_editor_saved_it_changes_nothing(tmp_path, encoding):
    folder = write_recipe(tmp_path, "app", requirements="- MUST greet Zoë\n")
    plain = read_recipe(folder)
    for path in folder.iterdir():
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))

    assert read_recipe(folder) == plain


def test_one_recipe_brings_its_dependencies_and_ignores_a_broken_sibling(tmp_path):
    write_recipe(tmp_path, "app", ["Core Lib", {"name": "extra", "required": False}])
    write_recipe(tmp_path, "Core Lib", ["base_lib"]).rename(tmp_path / "01-core")
    write_recipe(tmp_path, "base-lib")
    (write_recipe(tmp_path, "broken") / "design.md").unlink()

    project = load_project(tmp_path / "app")

    assert project.groups == [["base-lib"], ["Core Lib"], ["app"]]
    assert project.recipes["app"].notices == ("the optional recipe extra is not here",)


def test_a_folder_reports_every_fault_at_once(tmp_path):
    write_recipe(tmp_path, "app", ["gone", "lost"])
    (write_recipe(tmp_path, "broken") / "design.md").unlink()
    (tmp_path / "notes").mkdir()

    with pytest.raises(RecipeError) as refusal:
        load_project(tmp_path)

    assert str(refusal.value).replace(str(tmp_path), ".").splitlines() == [
        "./app/components.json:4: app depends on recipes that are not in .: gone, lost",
        "./broken: missing design.md",
    ]


def test_a_cycle_is_printed_as_a_path(tmp_path):
    for name, needs in ("ab", "bc", "ca"):
        write_recipe(tmp_path, name, [needs])
    with pytest.raises(RecipeError, match="Circular dependency: a -> b -> c -> a"):
        load_project(tmp_path)


def test_two_recipes_cannot_share_a_package(tmp_path):
    write_recipe(tmp_path, "a.b")
    write_recipe(tmp_path, "a-b")
    with pytest.raises(RecipeError, match="would both build the package a_b"):
        load_project(tmp_path)


def test_settings_are_checked_and_are_part_of_the_digest(tmp_path):
    write_recipe(tmp_path, "app")
    before = load_project(tmp_path).digest
    (tmp_path / "recipes.toml").write_text("min_coverage = 10\n")
    assert load_project(tmp_path / "app").digest != before

    (tmp_path / "recipes.toml").write_text("min_coverage = 10\nagent_command = 'sh'\n")
    with pytest.raises(RecipeError, match=r"recipes\.toml:2: agent_command is no setting"):
        load_project(tmp_path)


def test_the_starter_is_a_recipe_and_overwrites_nothing(tmp_path):
    write_starter(tmp_path / "greeter")

    recipe = load_project(tmp_path).recipes["greeter"]

    assert (len(recipe.requirements), recipe.notices) == (4, ())
    with pytest.raises(RecipeError, match="nothing was written"):
        write_starter(tmp_path / "greeter")
