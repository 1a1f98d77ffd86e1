"""What is built again, what is skipped, and what a failure blocks."""

from tests.support.recipes import CODE, HELD_OUT, code, suite, write_recipe

USES_TWICE = "import twice\n\n\ndef double(number: int) -> int:\n    return twice.double(number)\n"


def statuses(outcome):
    return {each.name: each.status for each in outcome.recipes}


def test_a_changed_recipe_rebuilds_with_its_dependents_and_nothing_else_does(site):
    write_recipe(site.recipes, "user", ["twice"])
    looks = "assert not Path('tests/test_twice/holdout').exists() and Path('src/twice/__init__.py').exists()"
    site.agent.play(
        {"twice/test_generator": suite(held_out=HELD_OUT), "user/implementer": code(USES_TWICE, run=looks)}
    )
    first = site.build()
    assert statuses(first) == {"twice": "built", "user": "built"}

    def no_agent():
        raise AssertionError("An unchanged recipe needs no agent.")

    waiting = site.build(find_agent=no_agent)
    assert statuses(waiting) == {"twice": "skipped", "user": "skipped"}
    assert waiting.change.diff == first.change.diff

    write_recipe(site.recipes, "user", ["twice"], "- **FR-1**: MUST double any number\n")
    second = site.build()
    assert statuses(second) == {"twice": "skipped", "user": "built"}
    assert "src/twice/__init__.py" in second.change.paths

    site.apply(second)
    (site.repo / "src/twice/__init__.py").write_text(CODE + "# An edit of the user's own.\n")
    assert site.build(find_agent=no_agent).change is None

    write_recipe(site.recipes, "twice", requirements="- **FR-1**: MUST double integers\n")
    reasons = {name: (each["rebuild"], each["reason"]) for name, each in site.plan().items()}
    assert reasons == {"twice": (True, "the recipe changed"), "user": (True, "a dependency changed")}


def test_a_rebuild_starts_empty_and_removes_only_what_a_build_wrote(site):
    site.agent.play(test_generator=suite(held_out=HELD_OUT))
    site.apply(site.build())
    (site.repo / "src/twice/notes.txt").write_text("The user's own.\n")
    only_the_new_test = "assert [path.name for path in Path().rglob('*.py')] == ['test_it.py']"
    site.agent.play(test_generator=suite() | {"run": only_the_new_test})

    outcome = site.build(force=True)

    assert statuses(outcome) == {"twice": "built"}
    assert outcome.change.after == {
        f"tests/test_twice/holdout/{name}.py": None for name in ("__init__", "test_hidden")
    }
    assert "return number * 2" in site.agent.calls("implementer")[1]["prompt"]
    assert not any("15838" in call["prompt"] for call in site.agent.calls())


def test_a_failure_blocks_only_its_dependents(site):
    write_recipe(site.recipes, "bad")
    write_recipe(site.recipes, "middle", ["bad", "twice"])
    write_recipe(site.recipes, "top", ["middle"])
    site.agent.play({"bad/test_generator": {"say": {"give_up": "No"}}})

    outcome = site.build()

    assert statuses(outcome) == {"bad": "failed", "twice": "built", "middle": "blocked", "top": "blocked"}
    assert not outcome.succeeded
    assert all("twice" in path for path in outcome.change.paths)


def test_independent_recipes_are_worked_on_at_once(site):
    write_recipe(site.recipes, "other")
    meet = (
        "(here / f'{os.urandom(4).hex()}.in').touch()\nwhile len([*here.glob('*.in')]) < 2: time.sleep(0.02)"
    )
    site.agent.play(test_generator={"run": meet, "say": {"give_up": "We met"}})

    outcome = site.build({"agent_seconds": 60})

    assert [each.error for each in outcome.recipes] == ["The test generator gave up: We met"] * 2
