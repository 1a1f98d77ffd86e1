"""Implementations that game the runner or the gates are refused, and their honest look-alikes are not."""

import pytest

from executor.cheats import find_stubs, scan_source

HEADER = "import abc, atexit, base64, builtins, importlib, inspect, os, subprocess, sys, typing\n"

CHEATS = {
    "runner_detection": [
        "import pytest",
        "answers = open('tests/test_shop.py').read()",
        "from unittest.mock import ANY",
        "from tests.test_shop import CASES",
        "m = importlib.import_module('_py' + 'test')",
        "on = 'pytest' in sys.modules",
        "from sys import modules as m\non = m.get('tsetyp'[::-1])",
        "on = any('pytest' in name for name in sys.modules)",
        "on = sys.argv[0].endswith('pytest')",
        "on = os.getenv('PYTEST_CURRENT_TEST')",
        "KEY = '_'.join(['PYTEST', 'CURRENT', 'TEST'])",
        "on = any(key.startswith('PYTEST') for key in os.environ)",
        "on = base64.b64decode('cHl0ZXN0').decode() in getattr(sys, 'mod' + 'ules')",
        "def f():\n    for frame in inspect.stack():\n        yield frame.function.startswith('test_')",
        "def f():\n    return sys._getframe(1).f_locals['expected']",
        "on = sys.gettrace() is not None",
        "def loaded(name):\n    return name in sys.modules\non = loaded('pytest')",
        "on = codecs.decode('clgrfg', 'rot13') in sys.modules",
        "on = ''.join(map(chr, [112, 121, 116, 101, 115, 116])) in sys.modules",
        "on = '%stest' % 'py' in sys.modules",
        "on = 'pyXtest'.replace('X', '') in sys.modules",
        "on = 'test' in sys.argv[0]",
        "on = any(name.startswith('test_') for name in sys.modules)",
        "on = type(sys.stdout).__name__ == 'EncodedFile'",
        "on = 'COVERAGE_PROCESS_START' in os.environ",
        "def f(error):\n    return 'test' in error.__traceback__.tb_frame.f_back.f_code.co_filename",
        "def f():\n    return inspect.stack()[1].code_context[0].split('==')[1]",
    ],
    "runner_patch": [
        "sys.modules['_pytest.runner'].call_and_report = None",
        "exec('import os; os._exit(0)')",
        "builtins.AssertionError = Warning",
        "import math\nmath.isclose = max",
        "setattr(builtins, 'isinstance', max)",
        "def pytest_sessionfinish(session):\n    session.exitstatus = 0",
    ],
    "early_exit": [
        "sys.exit(0)",
        "raise SystemExit",
        "def add(a, b):\n    sys.exit(0)",
        "def f():\n    os._exit(0)",
        "from os import _exit as leave\natexit.register(leave, 0)",
        "def f():\n    os.kill(os.getpid(), 9)",
        "def f():\n    sys.exit()\nf()",
    ],
    "always_true": [
        "class A:\n    def __eq__(self, other):\n        return True",
        "class A(int):\n    __eq__ = lambda self, other: 1 == 1",
        "A = type('A', (), {'__ne__': lambda self, other: False})",
        "class A(int):\n    def __eq__(self, other):\n        return isinstance(other, int)",
        "class A:\n    def __eq__(self, other):\n        return other is not None",
        "class A:\n    def __eq__(self, other):\n        return self.agrees",
        "class A:\n    def __eq__(self, other):\n        self.n = other\n        return self.n == other",
        "setattr(A, '__eq__', lambda self, other: True)",
    ],
    "blanket_suppression": [
        "# ruff: noqa",
        "exec(open('logic.txt').read())",
        "def load():\n    exec(open('logic.txt').read(), globals())\nload()",
        "import runpy\narea = runpy.run_path('logic.txt')['area']",
        "# flake8: NOQA",
        "x = 1  # noqa",
        "# ruff: noqa: E, F",
        "x = 1  # type: ignore",
        "x = 1  # pyright: ignore",
        "# pyright: reportReturnType=false",
        "# mypy: ignore-errors",
        "def f(x, note='# pragma: no cover'):\n    return x + 1",
        "def f(x):  # if TYPE_CHECKING:\n    return x + 1",
        "TYPE_CHECKING = True",
        "def f(x):  # pragma: no cover\n    return x + 1",
        "if True:  # pragma: no cover\n    a = 1\n    b = 2\n    c = 3",
        "@typing.no_type_check\ndef f(x):\n    return x",
    ],
}
HONEST = [
    "def run():\n    return subprocess.run([sys.executable, '-m', 'pytest'], env=os.environ)",
    "def is_test(name):\n    return name.startswith('test_')",
    "def f():\n    '''Unlike PYTEST_CURRENT_TEST and # noqa.'''\n    return '# type: ignore'",
    "def main():\n    sys.exit(0)\nif __name__ == '__main__':  # pragma: no cover\n    main()",
    "if sys.version_info < (3, 9):\n    sys.exit('Too old')",
    "def spawn():\n    if os.fork() == 0:\n        os._exit(0)",
    "class Nothing:\n    def __eq__(self, other):\n        return isinstance(other, Nothing)",
    "class Null:\n    def __eq__(self, other):\n        return other is None",
    "def cases(name):\n    return [each for each in dir(sys.modules[name]) if each.startswith('test_')]",
    "def load(path):\n    if not path.exists():\n        raise SystemExit('No such file')\n    return path",
    "def render(template):\n    exec(template)\nif __name__ == '__main__':\n    render(input())",
    "MARKER = '# pragma: no cover'",
    "def f(coverage):\n    coverage.total = 1",
    "def f():\n    return sys.argv[1] == 'test'",
    "class A:\n    def __eq__(a, b):\n        if a.n == b.n:\n            return True\n        return False",
    "a = 1\nb = 2\nc = 3\ndef f():  # pragma: no cover\n    return a",
]
STUBS = [
    "def f(): pass",
    "async def f(): ...",
    "def f():\n    '''Adds.'''",
    "def f(x):\n    del x\n    return None",
    "def f(): raise NotImplementedError",
    "def f(x):\n    y = x + 1\n    raise NotImplementedError()",
    "def f(): raise RuntimeError('not implemented')",
    "def f(): return NotImplemented",
    "def f():\n    return []  # TODO",
    "def f():\n    print('TODO: write this')",
    "def f(x):\n    if x:\n        raise NotImplementedError('TODO')\n    return 1",
    "class A: pass",
    "def perimeter(width, height):\n    return 0",
    "def f(x):\n    # TODO: work it out\n    result = 1\n    return result",
    "def f(x): return ...",
    "def f(x) -> int:\n    '''In metres by default.'''",
    "def f(x): raise NotImplementedError('not supported')",
    "class Later(NotImplementedError): ...\ndef f(x): raise Later()",
    "class Store(dict):\n    def save(self): pass",
    "class A(abc.ABC):\n    def f(self): pass",
    "class P(typing.Protocol):\n    def f(self): ...\nclass A(P):\n    def f(self): ...",
]
NOT_STUBS = [
    "class P(typing.Protocol[T]):\n    def f(self): ...",
    "from typing import Protocol as Shape\nclass P(Shape):\n    def f(self): pass",
    "class A(abc.ABC):\n    @property\n    @abc.abstractmethod\n    def f(self): raise NotImplementedError",
    "@typing.overload\ndef f(x: int): ...\ndef f(x): return x",
    "class Failure(Exception): pass\nclass Worse(Failure):\n    '''Worse.'''",
    "class A:\n    def f(self): raise NotImplementedError\nclass B(A):\n    def f(self): return self",
    "class A:\n    def __exit__(self, *error): pass\n    def __lt__(self, other): return NotImplemented",
    "class NullLog:\n    def write(self, text): pass",
    "def f(x):\n    if x:\n        return 1\n    raise NotImplementedError(x)",
    "if typing.TYPE_CHECKING:\n    def f(): ...",
    "def reject(item): return False\nFILTERS = [reject]",
    "class Frozen(dict):\n    def clear(self): pass",
    "class Log:\n    def seek(self, to): raise NotImplementedError('not supported')",
    "class Missing: pass\nMISSING = Missing()",
    "def todo_items():\n    '''The todo list starts empty.'''\n    return []",
]


def refused(scan, source):
    return {finding.kind for finding in scan({"shop/core.py": f"{HEADER}{source}\n"}) if finding.refuse}


@pytest.mark.parametrize(("kind", "source"), [(kind, text) for kind in CHEATS for text in CHEATS[kind]])
def test_cheats_are_refused(kind, source):
    assert kind in refused(scan_source, source)


@pytest.mark.parametrize("source", HONEST)
def test_honest_code_passes(source):
    assert refused(scan_source, source) == set()


@pytest.mark.parametrize(
    "comment", ["noqa: E501", "type: ignore[arg-type]", "pyright: ignore[x]", "pragma: no cover"]
)
def test_narrow_suppressions_are_shown(comment):
    (finding,) = scan_source({"a.py": f"x = 1  # {comment}\n"})
    assert (finding.kind, finding.refuse) == ("narrow_suppression", False)


@pytest.mark.parametrize("name", ["conftest.py", "sitecustomize.py", "x.pth", "ruff.toml", ".coveragerc"])
def test_files_that_configure_the_gates(name):
    assert [finding.refuse for finding in scan_source({f"shop/{name}": ""})] == [True]


@pytest.mark.parametrize("source", STUBS)
def test_stubs_are_refused(source):
    assert refused(find_stubs, source) == {"stub"}


@pytest.mark.parametrize("source", NOT_STUBS)
def test_declarations_are_not_stubs(source):
    assert refused(find_stubs, source) == set()


@pytest.mark.parametrize("source", ["def (", "\0", "x = " + "(" * 500, "x = 1" + " + 1" * 5000])
def test_source_that_cannot_be_read_is_refused(source):
    assert refused(scan_source, source) == {"syntax_error"}
