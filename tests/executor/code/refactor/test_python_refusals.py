import pytest

from executor.code.refactor import errors
from tests.executor.code.refactor.projects import rename

CORE = "def load(): ...\n"


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"core.py": CORE + "def fetch(): ...\n"}, "core.py:2"),
        ({"core.py": "from os import path as fetch\n" + CORE}, "core.py:1"),
        ({"main.py": "from core import load\nfetch = 1\n"}, "main.py:2"),
        ({"main.py": "from core import load\ndef f(fetch):\n    return load()\n"}, "main.py:2"),
        ({"main.py": "from core import *\nfetch = 1\nload()\n"}, "main.py:2"),
        (
            {"main.py": "from web import *\nfrom core import *\nfetch()\n", "web.py": "fetch = 1\n"},
            "main.py:3",
        ),
        ({"main.py": "fetch = 1\ndef f():\n    from core import load\n    return fetch\n"}, "main.py:4"),
    ],
)
def test_collisions(project, files, place):
    project.write({"core.py": CORE} | files)
    assert place in project.refusal(errors.NameCollisionError, rename("core.py", "load", "fetch"))


def test_a_built_in_that_is_in_use_is_not_taken_over(project):
    project.write({"core.py": CORE + "print(len(''))\n"})
    assert "core.py:2" in project.refusal(errors.NameCollisionError, rename("core.py", "load", "len"))


def test_the_new_name_may_exist_where_it_does_no_harm(project):
    source = "def §load(): ...\ndef f(fetch): return fetch\nclass A:\n    def fetch(self): return §load()\n"
    project.renames_marked({"core.py": source, "other.py": "fetch = 1\n"}, "core.py", "load", "fetch")


@pytest.mark.parametrize("holder", ["A", "B"])
def test_a_member_collides_anywhere_in_the_hierarchy(project, holder):
    source = "class A:\n    a = 1\nclass Middle(A):\n    def load(self): ...\nclass B(Middle):\n    b = 1\n"
    project.write({"core.py": source})
    message = project.refusal(errors.NameCollisionError, rename("core.py", "Middle.load", holder.lower()))
    assert f"{holder}.{holder.lower()}" in message


@pytest.mark.parametrize("name", ["class", "None", "2fast", "a-b", "a.b", "a b", "load", "ﬁle"])
def test_invalid_names(project, name):
    project.write({"core.py": CORE})
    assert name in project.refusal(errors.InvalidNameError, rename("core.py", "load", name))


def test_a_missing_symbol_lists_candidates(project):
    project.write({"core.py": CORE + "class Cart:\n    def total(self): ...\n"})
    assert "load (core.py:1)" in project.refusal(errors.SymbolNotFoundError, rename("core.py", "laod", "x"))
    assert "Cart.total" in project.refusal(errors.SymbolNotFoundError, rename("core.py", "Bag.total", "x"))


def test_an_ambiguous_symbol_lists_candidates(project):
    project.write({"core.py": "class A:\n    def run(self): ...\nclass B:\n    def run(self): ...\n"})
    message = project.refusal(errors.AmbiguousSymbolError, rename("core.py", "run", "x"))
    assert "A.run (core.py:2)" in message
    assert "B.run (core.py:4)" in message


def test_a_local_variable_does_not_make_a_method_ambiguous(project):
    source = "class A:\n    def §run(self): ...\ndef f(run): return run\n"
    project.renames_marked({"core.py": source}, "core.py", "run", "start")


@pytest.mark.parametrize(
    ("source", "symbol", "cause"),
    [
        ("import threading\nclass A(threading.Thread):\n    def run(self): ...\n", "A.run", "Thread.run"),
        ("import web\nclass A(web.View):\n    @override\n    def run(self): ...\n", "A.run", "outside"),
        ("import web\nclass A(web.View):\n    def run(self): super().run()\n", "A.run", "outside"),
        ("class A:\n    def __len__(self): ...\n", "A.__len__", "Python calls"),
        ("def run(:\n", "run", "syntax error"),
    ],
)
def test_what_cannot_be_renamed_safely(project, source, symbol, cause):
    project.write({"core.py": source})
    assert cause in project.refusal(errors.UnsafeRefactorError, rename("core.py", symbol, "start"))


def test_a_name_that_a_star_import_would_no_longer_carry(project):
    project.write({"core.py": CORE, "main.py": "from core import *\nload()\n"})
    assert "main.py:2" in project.refusal(errors.UnsafeRefactorError, rename("core.py", "load", "_load"))


def test_something_that_is_only_imported(project):
    project.write({"core.py": "from json import load\n"})
    assert "only imported" in project.refusal(errors.SymbolNotFoundError, rename("core.py", "load", "x"))
