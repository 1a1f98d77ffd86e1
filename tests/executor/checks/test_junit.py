"""JUnit reports in the forms of runners that these tests do not install, and how two runs are compared."""

import pytest
from hypothesis import given, settings, strategies as st

from executor.checks.junit import lost_tests, proving_tests, read_junit
from executor.code import Change, FileChange, FileState

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def case(name, inside="", group="Till", more=""):
    return f'<testcase classname="{group}" name="{name}" {more}>{inside}</testcase>'


def suite(*cases, name="all", more=""):
    return f'<testsuite name="{name}" {more}>{"".join(cases)}</testsuite>'


def read(text, **options):
    return read_junit({"j.xml": text.encode()}, **options)


def states(results):
    """Each test's outcome, or the more telling word where there is one."""
    assert set(results.flaky) <= {name for name, each in results.outcomes.items() if each == "passed"}
    assert results.unloaded.items() <= results.messages.items()
    return (
        results.outcomes | dict.fromkeys(results.flaky, "flaky") | dict.fromkeys(results.unloaded, "unloaded")
    )


FORMS = {
    "Surefire and nextest": (
        suite(
            case("a", "<flakyFailure><stackTrace>at Till</stackTrace></flakyFailure>"),
            case("b", "<flakyError/><system-out/>"),
            case("c", "<failure/><rerunFailure/>"),
            case("d", "<skipped/>"),
            more='tests="7" failures="3" errors="1" skipped="1"',
        ),
        {"Till::a": "flaky", "Till::b": "flaky", "Till::c": "failed", "Till::d": "skipped"},
    ),
    "an entry for each attempt in one class": (
        suite(case("a", "<failure/>"), case("a"), case("b"), case("b", "<failure/>"), name="Till"),
        {"Till::a": "flaky", "Till::b": "passed", "#2 Till::b": "failed"},
    ),
    "CTest": (
        suite(
            case("a", "<system-out/>", more='status="run"'),
            case("b", "<system-out>Disabled</system-out>", more='status="disabled"'),
            case("c", '<skipped message="Unable to find executable"/>', more='status="notrun"'),
        ),
        {"Till::a": "passed", "Till::b": "skipped", "Till::c": "failed"},
    ),
    "GoogleTest": (
        suite(
            case("a", more='status="run" result="completed"'),
            case("b", more='status="notrun" result="suppressed"'),
        ),
        {"Till::a": "passed", "Till::b": "skipped"},
    ),
    "a status and nothing else": (
        suite(case("a", more='status="FAILED"'), case("b", more='status="run" result="skipped"')),
        {"Till::a": "failed", "Till::b": "skipped"},
    ),
    "a disabled suite": (suite(case("a"), more='status="disabled"'), {"Till::a": "skipped"}),
    "PHPUnit's test with no assertion": (
        suite(case("a", r'<error type="PHPUnit\Framework\RiskyTestError"/>'), more='errors="1"'),
        {"Till::a": "skipped"},
    ),
    "pytest with a failing clean-up": (
        suite(case("a", "<skipped/><error/>"), case("b", "<failure/>"), case("b", "<error/>"), name="pytest"),
        {"Till::a": "failed", "Till::b": "failed"},
    ),
    "unittest-xml-reporting": (
        suite(
            case("test_a (n=1)", "<failure/>", more='file="t.py"'),
            case("test_a (n=2)", "<failure/>", more='file="t.py"'),
            case("test_b", "<error/>", "unittest.loader._FailedTest.tests"),
            case("setUpClass (t.Cart)", "<error/>", ""),
            more='file="t.py"',
        ),
        {"Till::test_a": "failed", "tests.test_b": "unloaded", "t.Cart::setUpClass": "failed"},
    ),
    "go-junit-report": (
        suite(case("[build failed]", '<error message="Build error"/>', "shop/a"), name="shop/a"),
        {"shop/a::[build failed]": "unloaded"},
    ),
    "Node with files": (
        "<testsuites>"
        + case("works", "", "test", 'file="/workspace/a.test.js"')
        + case("works", "", "test", 'file="/workspace/b.test.js"')
        + case("c.test.js", "<failure/>", "test", 'file="/workspace/c.test.js"')
        + "</testsuites>",
        {"a.test.js::works": "passed", "b.test.js::works": "passed", "c.test.js": "unloaded"},
    ),
    "an error beside the tests": (suite(case("a"), "<error/>"), {"Till::a": "passed", "all": "failed"}),
    "an error in place of the tests": (suite('<error message="No such class"/>'), {"all": "unloaded"}),
    "an error that is only counted": (
        '<testsuites errors="1">' + suite(case("a"), more='errors="1"') + "</testsuites>",
        {"Till::a": "passed", "all": "failed"},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_runners_form_is_understood(form):
    text, expected = FORMS[form]
    results = read(text)
    assert (states(results), results.problems) == (expected, [])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (suite(case("a", more='status="postponed"')), "Till::a has the unknown status 'postponed'"),
        (suite(case("a", "<warning/>")), "Till::a has a <warning> element"),
        (suite('<testcase time="0.000"/>', name="pytest"), "has no name and no result"),
        (suite(f"<retries>{case('a', '<failure/>')}</retries>"), "inside an unknown element, <retries>"),
    ],
)
def test_what_is_not_understood_is_said_and_is_no_pass(text, said):
    results = read(text)
    assert "passed" not in results.outcomes.values()
    assert said in results.problems[0] and "j.xml" in results.problems[0]


def test_totals_that_contradict_the_passes_are_said():
    jest = '<testsuites name="jest tests">' + suite(case("a"), case("b"), more='tests="1"') + "</testsuites>"
    assert "lists 1 to-do test as passed" in read(jest).problems[0]
    assert "counts 1 skipped test" in read(suite(case("a"), more='tests="1" disabled="1"')).problems[0]


def test_a_file_that_the_report_leaves_out_shows_in_the_exit_status():
    jest = '<testsuites name="jest tests">' + suite(case("old")) + "</testsuites>"
    old_code = read(jest, command_failed=True)
    assert (read(jest).unloaded, list(old_code.unloaded)) == ({}, ["(a test file)"])
    assert proving_tests(old_code.outcomes, {"Till::old": "passed", "Till::new": "passed"}) == ["Till::new"]
    # RSpec then runs no test at all, so none is known to fail.
    rspec = read(suite(name="rspec"), command_failed=True)
    assert (list(rspec.unloaded), proving_tests(rspec.outcomes, {"spec.a::old": "passed"})) == (["rspec"], [])


def test_two_tests_of_one_name_are_not_attempts_if_the_command_failed():
    results = read(suite(case("a", "<failure/>"), case("a"), name="Till"), command_failed=True)
    assert states(results) == {"Till::a": "failed", "#2 Till::a": "passed"}


HARMLESS = ["<system-out>failure</system-out>", "<properties/>"]
OTHER = ["<failure/>", "<error/>", "<skipped/>", "<flakyError/>", "<rerunError/>", "<rerun/>", "<aborted/>"]


@quick
@given(
    st.lists(st.sampled_from(HARMLESS + OTHER), max_size=3),
    st.sampled_from(["", "run", "passed", "disabled", "notrun", "fail", "flaky"])
    | st.text("abxyz", max_size=4),
    st.sampled_from(["all", "pytest", "Till"]),
)
def test_a_clean_pass_needs_every_part_of_its_entry_to_say_so(children, status, name):
    results = read(suite(case("a", "".join(children), more=f'status="{status}"'), name=name))
    is_clean = set(children) <= set(HARMLESS) and status in ("", "run", "passed")
    assert (states(results) == {"Till::a": "passed"}) == is_clean


@quick
@given(st.lists(st.sampled_from("abc")), st.sets(st.sampled_from("abc")))
def test_pytest_attempts_in_any_order_are_one_test(attempts, failing):
    last = {name: at for at, name in enumerate(attempts)}
    entries = [
        case(name, "<failure/>" * (name in failing and last[name] == at)) for at, name in enumerate(attempts)
    ]
    assert states(read(suite(*entries, name="pytest"))) == {
        f"Till::{name}": "failed" if name in failing else "flaky" if attempts.count(name) > 1 else "passed"
        for name in attempts
    }


@pytest.mark.parametrize(
    ("failure", "inside", "outside"),
    [
        ("tests.test_a", "tests.test_a.Cart::test_x", "tests.test_ab::test_x"),
        ("a.com/shop::TestMain", "a.com/shop::TestX", "a.com/shop.v2::TestX"),
        ("shop.TillTest::shop.TillTest", "shop.TillTest::x", "shop.CartTest::x"),
        ("t.Cart::setUpClass", "t.Cart::test_x", "t.Till::test_x"),
        ('a.js::cart::"before all" hook for "x"', "a.js::cart::x", "a.js::till::x"),
        ("a.test.js::cart", "a.test.js::cart > x", "a.test.js::till > x"),
        ("a.test.js", "a.test.js::x", "b.test.js::x"),
    ],
)
def test_a_failure_of_a_whole_group_stands_for_its_tests_only(failure, inside, outside):
    old, new = {failure: "failed"}, {inside: "passed", outside: "passed"}
    assert (proving_tests(old, new), lost_tests(old, new)) == ([inside], [])
    assert lost_tests(old, {outside: "passed"}) == [failure]


def test_a_new_test_does_not_hide_that_its_namesake_is_skipped():
    assert lost_tests({"works": "passed"}, {"works": "passed", "#2 works": "skipped"}) == ["works"]
    assert lost_tests({"x": "passed", "#2 x": "skipped"}, {"x": "skipped", "#2 x": "passed"}) == []


def change(before, after):
    def state(files, path):
        return FileState(files[path].encode(), 0o100644) if path in files else None

    return Change(
        tuple(
            FileChange(
                path if path in before else None,
                path if path in after else None,
                state(before, path),
                state(after, path),
            )
            for path in sorted({*before, *after})
        )
    )


ONE, TWO = "def test_x():\n    assert one()\n", "def test_x():\n    assert two()\n"
OTHER_TEST = "def test_y():\n    assert three()\n"


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        ({"test_a.py": ONE}, {"test_b.py": ONE.replace("one()", "one( )  # moved")}, []),
        ({"test_a.py": ONE}, {"test_b.py": TWO}, ["test_a::test_x"]),
        ({}, {"test_b.py": TWO}, ["test_a::test_x"]),
        ({"test_a.py": ONE + OTHER_TEST}, {"test_b.py": TWO + OTHER_TEST}, []),
        ({"A.java": "void test_x() {}"}, {"B.java": "void test_x() {}"}, []),
    ],
    ids=["moved", "replaced", "deselected and imitated", "edited in a renamed file", "not parsed"],
)
def test_the_source_tells_a_move_from_a_namesake(before, after, lost):
    assert (
        lost_tests({"test_a::test_x": "passed"}, {"test_b::test_x": "passed"}, change(before, after)) == lost
    )


@pytest.mark.parametrize(
    ("after", "lost"),
    [
        ({"b.test.js": "it('works', () => two());"}, ["works"]),
        ({"b.test.js": 'it("works", () => one());'}, []),
        ({"a.test.js": "it('works', () => two());"}, []),
    ],
    ids=["replaced", "moved", "edited"],
)
def test_the_source_tells_them_apart_when_the_report_names_no_files(after, lost):
    run = {"works": "passed"}
    assert lost_tests(run, run, change({"a.test.js": "it('works', () => one());"}, after)) == lost


def test_a_node_failure_is_shown_once_with_its_line_breaks():
    report = b"""<testsuites><testcase name="a" classname="test"><failure message="Not equal:+ 1- 2">
[Error [ERR_TEST_FAILURE]: Not equal:\n+ 1\n- 2] {
  code: 'ERR_TEST_FAILURE',
  cause: AssertionError: Not equal:\n  + 1\n  - 2\n      at a.test.js:2:3
}
</failure></testcase></testsuites>"""
    message = read_junit({"report.xml": report}).messages["a"]
    assert message == "AssertionError: Not equal:\n+ 1\n- 2\n    at a.test.js:2:3"
