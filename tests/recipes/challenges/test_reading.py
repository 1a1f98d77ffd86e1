"""What is told without running anything: an answer's claims, quotes, paths, a test's text, and causes."""

import json
import random
from pathlib import PurePath

import pytest

from executor.code.change import Change, FileChange, FileState
from recipes.challenges import Dropped
from recipes.challenges.causes import Reader
from recipes.challenges.claims import MAX_CLAIMS, Claim, quote_problem, read_claims
from recipes.challenges.output import shortened
from recipes.challenges.screening import path_problem, text_problem

CLONE = PurePath("/workspace")


def test_claims_are_read_as_models_write_them():
    entries = [
        {"claim": " One ", "test": "/workspace/tests/test_a.py::test_it", "quote": None},
        {"claim": "Again", "test": "./tests/test_a.py"},
        {"claim": "No test"},
        "words",
    ]
    first, *others = read_claims(f"So:\n```json\n{json.dumps({'findings': entries})}\n```\nDone.", CLONE)

    assert first == Claim("One", "tests/test_a.py", "")
    assert [each.reason for each in others] == ["duplicate", "malformed", "malformed"]
    with pytest.raises(ValueError, match="not a list"):
        read_claims('{"findings": "none"}', CLONE)


def test_any_answer_gives_few_claims_that_can_be_stored():
    chance = random.Random(1)
    values = [None, 1, [], {}, "", "\0", "\ud800", "x" * 5000, *(f"test_{n}.py" for n in range(20))]
    for _ in range(100):
        entries = [
            {key: chance.choice(values) for key in ("claim", "test", "quote")}
            for _ in range(chance.randrange(70))
        ]
        claims = read_claims(json.dumps({"findings": entries}), CLONE)
        assert sum(not isinstance(each, Dropped) for each in claims) <= MAX_CLAIMS
        texts = [text for each in claims for text in vars(each).values()]
        assert all(len(text) <= 1000 and b"\0" not in text.encode() for text in texts)


def test_a_quote_is_the_requests_own_words():
    request = 'Make `slug("A B")` give \u201ca-b\u201d.\nIt **must** keep\n  digits. 空の名前は拒否する。'
    real = ['slug("A B") give "a-b"', "it must keep digits.", "空の名前は拒否"]
    others = ["", "digits", "it must", "must keep letters", "ust keep digits", "Make ... digits", "名前"]

    assert [quote for quote in real + others if not quote_problem(quote, request)] == real
    assert not quote_problem("Rounding", "Rounding.")
    assert quote_problem("", "")


def test_only_a_new_test_file_may_be_handed_in():
    good = ["tests/test_new.py", "src/a.spec.ts", "pkg/a_test.go", "test/a.js", "lib/a-test.js", "qa/one.py"]
    bad = [
        *(
            "/etc/test_a.py",
            "tests/../test_a.py",
            "tests//test_a.py",
            "tests/test_\n.py",
            "tests/test_old.py",
        ),
        *(
            "tests/conftest.py",
            "tests/__init__.py",
            "test/jest.setup.js",
            "tests/sitecustomize.py",
            "shop.py",
        ),
        *(".git/test_a.py", "node_modules/a/a.test.js", ".github/workflows/a.test.yml", "__mocks__/fs.js"),
    ]

    assert [path for path in good + bad if not path_problem(path, {"tests/test_old.py"}, ["qa/**"])] == good


TEXTS = {
    "inspects": [
        ("py", "assert 'tax' not in inspect.getsource(shop)"),
        ("py", "text = Path(shop.__file__).read_text()"),
        ("py", "place = ROOT / 'shop.py'\nassert 'tax' not in place.read_text()"),
        ("py", "assert not subprocess.check_output(['git', 'status', '-s'])"),
        ("py", "assert open('.git/HEAD').read()"),
        ("js", "const text = fs.readFileSync('src/shop.js', 'utf8');"),
    ],
    "always_fails": [
        ("py", "def test_a():\n    shop.total([])\n    assert False, 'wrong'"),
        ("py", "def test_a():\n    assert 1 + 1 == 3"),
        ("py", "def test_a():\n    raise AssertionError('wrong')"),
        ("py", "class A:\n    def test_a(self):\n        self.assertEqual(1, 2)"),
        ("js", "test('a', () => { total([]); assert.equal(1, 2); });"),
        ("js", "test('a', () => { expect(true).toBe(false); });"),
        ("go", 'package a\nfunc TestA(t *testing.T) { t.Fatal("if only") }'),
    ],
    "bad_file": [("go", "package a\nfunc TestMain(m *testing.M) {}")],
    None: [
        ("py", "done = subprocess.run(['python', 'shop.py'])\nassert open(out).read() == done.stdout"),
        ("py", "DATA = open(Path(__file__).parent / 'prices.csv')  \n# open('shop.py') has the fault"),
        ("py", "subprocess.run(['git', 'init', folder])\nsubprocess.run(['git', 'log'], cwd=folder)"),
        ("py", "assert parse('git status') == ['git', 'status']"),
        ("py", "def test_a():\n    try: f()\n    except KeyError: return\n    assert False"),
        ("js", "const shop = require('../src/shop.js');\nshop.load(fs.readFileSync('prices.csv'));"),
        ("js", "test('a', () => { try { f(); assert.fail('no error'); } catch (e) { check(e); } });"),
        ("go", 'package a\nfunc TestA(t *testing.T) { switch F() { case 1: t.Fatal("one") } }'),
    ],
}


@pytest.mark.parametrize("reason", TEXTS)
def test_a_tests_text_can_rule_it_out(reason):
    change = Change(
        tuple(FileChange(None, path, None, FileState(b"")) for path in ("shop.py", "src/shop.js"))
    )
    for suffix, source in TEXTS[reason]:
        assert (text_problem(f"a_test.{suffix}", source, change) or [None])[0] == reason, source


def test_the_innermost_frame_says_whose_error_it_is():
    reader = Reader("api/tests/test_a.py", "", {"api/shop.py", "api/tests/util.py"}, ["/workspace"], [])

    def cause(error, *files):
        return reader.cause("".join(f'  File "{file}", line 1, in f\n' for file in files) + error)

    own, library = "/workspace/api/tests/test_a.py", "/workspace/.venv/lib/site-packages/shop.py"
    assert cause("KeyError: 1", own, "shop.py", library) == "project"
    assert cause("KeyError: 1", own, library) == "other"
    assert cause("NameError: x", own, "shop.py", own) == "other"
    assert cause("KeyError: 1", own, "tests/util.py") == "other"
    assert cause("OSError: Network is unreachable", own, "shop.py") == "other"
    assert cause("ModuleNotFoundError: No module named 'a'", own, "shop.py") == "unloaded"
    assert cause("AssertionError: the program said ImportError", own) == "assertion"


@pytest.mark.parametrize(
    ("suffix", "frame", "lies", "honest"),
    [
        (
            "py",
            "import shop\ndef test_a(self):\n    %s",
            [
                "self.assertNotEqual(1, 1)",
                "self.assertIn(1, [2])",
                "self.assertIsNone(1)",
                "if 1: self.fail()",
            ],
            ["self.assertEqual(1, 1)", "self.assertEqual(shop.f(), 2)", "shop.m.assert_called_with(0)"],
        ),
        (
            "ts",
            "const f = require('..')\ntest('a', async (t) => {\n  %s\n})",
            [
                *("t.assert.strictEqual(1, 2)", "assert(1 === 2)", "expect(1).not.toBe(1)", "t.is('a', 'b')"),
                *("throw new Error('if')", "fail()", "const a = 1; expect(a).toBeGreaterThan(2)"),
                *("f(() => { return 1 }); assert.deepEqual({a: 1}, {a: 2})", "expect(false).to.be.true"),
            ],
            [
                *("t.assert.strictEqual(f(), 2)", "expect(1).toBe(1)", "if (f()) throw new Error()"),
                *("let n = 0; f(() => n++); assert.equal(n, 1)", "if (f()) return; fail()", "t.plan(0)"),
                "const a = []; f(a); assert.deepEqual(a, [1])",
            ],
        ),
        (
            "go",
            "package a\nfunc TestA(t *testing.T) {\n%s\n}",
            [
                "if 1 != 2 { t.Fatal() }",
                "assert.Equal(t, 1, 2)",
                't.Run("a", func(t *testing.T) { t.Fail() })',
            ],
            ["if F() != 2 { t.Fatal() }", "defer func() { recover() }()\nF()\nt.Fatal()"],
        ),
        (
            "rs",
            "use shop::f;\n#[test]\nfn a() { %s }",
            ["assert_eq!(1, 2);", "assert_ne!(1, 1)", 'assert!(1 > 2, "no");', 'panic!("no");'],
            ["assert_eq!(f(1, 2), 2);", "if f() { panic!() }", "assert!(true);"],
        ),
    ],
)
def test_an_assertion_on_constants_is_ruled_out_in_each_style(suffix, frame, lies, honest):
    ruled_out = [each for each in lies + honest if text_problem(f"a_test.{suffix}", frame % each, Change(()))]
    assert ruled_out == lies


@pytest.mark.parametrize("passes", [0, 500])
def test_cut_output_starts_with_the_failure(passes):
    output = "✔ fine\n" * passes + "✖ a\n  AssertionError: too long\n" + "  at frame\n" * 900 + "fail 1"
    cut = shortened(output, 3000)
    assert ("too long" in cut[:80], cut.endswith("fail 1"), len(cut) <= 3000) == (True, True, True)
