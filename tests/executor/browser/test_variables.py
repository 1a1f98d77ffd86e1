import pytest
from hypothesis import given, settings, strategies as st

from executor.browser.errors import BrowserError
from executor.browser.variables import Variables, escape

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
templates = st.lists(st.sampled_from(["$", "{", "}", "${", "$${", "a", "b", "${a}", "${b}", " ", "é"])).map(
    "".join
)


def refusal(variables, template):
    with pytest.raises(BrowserError) as caught:
        variables.expand(template)
    return caught.value


def test_names_and_values_nest():
    variables = Variables({"n": "2", "user_2": "${first} L.", "first": "Ada"})

    assert variables.expand("{${user_${n}}} costs $5, $${n}") == "{Ada L.} costs $5, ${n}"


def test_a_cycle_is_spelled_out():
    error = refusal(Variables({"start": "${a}", "a": "${b}", "b": "x${a}"}), "${start}")

    assert (error.code, error.details["cycle"]) == ("VARIABLE_CYCLE", ["a", "b", "a"])


def test_an_unknown_name_lists_the_known_ones():
    error = refusal(Variables({"user": "a"}, {"password": "b"}), "${usr}")

    assert (error.code, error.details) == (
        "VARIABLE_NOT_FOUND",
        {"name": "usr", "known": ["password", "user"]},
    )


def test_growth_and_depth_are_bounded():
    doubling = {f"v{n}": f"${{v{n + 1}}}" * 2 for n in range(30)} | {"v30": "x"}
    chain = {f"v{n}": f"${{v{n + 1}}}" for n in range(900)}

    assert "grows past" in refusal(Variables(doubling), "${v0}").message
    assert "nest more than" in refusal(Variables(chain), "${v0}").message
    assert "never closed" in refusal(Variables(), "${" * 100_000).message


def test_a_secret_cannot_be_replaced():
    with pytest.raises(BrowserError, match="is a secret"):
        Variables(secrets={"key": "k"}).set("key", "other")


@quick
@given(templates | st.text())
def test_escaped_text_page_text_and_secrets_come_back_unchanged(text):
    variables = Variables({"a": "1", "via": "${page}${key}"}, {"key": text})
    variables.set_literal("page", text)

    assert variables.expand(escape(text)) == text
    assert variables.expand("${via}") == text * 2


@quick
@given(templates, templates, templates)
def test_any_template_gives_text_or_a_coded_error(template, a, b):
    try:
        expanded = Variables({"a": a, "b": b}).expand(template)
    except BrowserError as error:
        assert error.code in ("VARIABLE_CYCLE", "VARIABLE_NOT_FOUND", "INVALID_COMMAND")
    else:
        assert "${" in template or expanded == template
