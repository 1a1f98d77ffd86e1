"""Recipes as editors and terminals leave them."""

from recipes.parse.recipe import read_recipe


def test_comments_trailing_commas_and_colour_codes(tmp_path):
    (tmp_path / "design.md").write_text("# Design\n")
    (tmp_path / "components.json").write_text(
        '{\n  // Its name\n  "name": "shop", /* none */ "dependencies": [],\n}\n'
    )
    (tmp_path / "requirements.md").write_text(
        "# Needs\n\n- It MUST add.\n\x1b[32m- It MUST take away.\x1b[0m\n"
    )
    recipe = read_recipe(tmp_path)
    assert recipe.name == "shop"
    assert [each.text for each in recipe.requirements] == ["It MUST add.", "It MUST take away."]
