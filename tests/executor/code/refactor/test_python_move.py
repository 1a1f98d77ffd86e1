"""Each project is run after the move, so Python itself judges the imports."""

import pytest

from executor.code import errors
from executor.code.refactor.errors import InvalidNameError, NameCollisionError
from tests.executor.code.refactor.projects import move

PACKAGE = {
    "shop/__init__.py": "from .prices import total\n",
    "shop/rates.py": "RATE = 2\n",
    "shop/prices.py": """
        from . import rates
        from .rates import RATE
        from .web.forms import FIELD
        def total(): return RATE * rates.RATE * FIELD
    """,
    "shop/web/__init__.py": "",
    "shop/web/forms.py": "FIELD = 3\n",
    "shop/web/views.py": "from .. import prices, rates\nfrom ..prices import total\nSHOWN = prices.total()\n",
    "other/__init__.py": "",
    "use/dotted.py": "import shop.prices\nx: 'shop.prices.total'\n"
    "assert shop.prices.total() == shop.total()\n",
    "use/aliased.py": "import os, shop.prices as p\nfrom shop import prices as q\nassert p is q\n",
    "use/parent.py": "import shop\nassert shop.prices.total() == 12\n",
    "use/listed.py": """
        from shop import (
            prices,  # money
            rates,
        )
        def f():
            from shop import rates, prices; return prices.total()
        assert f() == prices.total() == 6 * rates.RATE
    """,
    "use/star.py": "from shop.prices import *\nassert total() == 12\n",
    "use/strings.py": """
        import importlib
        from unittest.mock import patch
        from shop.web import views
        with patch("shop.prices.RATE", 1), patch("shop.web.views.prices.total", lambda: 0):
            assert importlib.import_module("shop.prices").RATE == 1
            assert views.total() == 6
    """,
    "main.py": "import shop, use.dotted, use.aliased, use.parent, use.listed, use.star, use.strings\n"
    "print('fine')\n",
}
TARGETS = [
    "shop/money.py",
    "shop/core/prices.py",
    "shop/core/deep/money.py",
    "shop/web/prices.py",
    "shop/prices/__init__.py",
    "shop/prices/impl.py",
    "other/money.py",
    "fresh/prices.py",
    "money.py",
]


@pytest.mark.parametrize("layout", ["", "src/"])
@pytest.mark.parametrize("target", TARGETS)
def test_every_form_of_import_follows(project, layout, target):
    project.write({(layout if "/" in path else "") + path: text for path, text in PACKAGE.items()})
    project.apply(move(f"{layout}shop/prices.py", layout + target))
    assert f"{layout}shop/prices.py" not in project.files()
    assert project.python("main.py") == "fine\n"


def test_an_import_order_that_would_fail_is_pointed_out(project):
    prepared = project.write(PACKAGE).apply(move("shop/prices.py", "other/money.py"))
    assert prepared.flags == ["import_cycle"]
    assert "shop/__init__.py:1: from other.money import total" in "\n".join(prepared.notes)
    with pytest.raises(AssertionError, match="circular import"):
        project.python("-c", "import other.money")


def test_the_edits_are_what_a_person_would_write(project):
    project.write(PACKAGE).apply(move("shop/prices.py", "shop/core/money.py"))
    assert project["shop/core/__init__.py"] == ""
    assert project["shop/core/money.py"].startswith("from .. import rates\nfrom ..rates import RATE\n")
    assert project["use/listed.py"].startswith(
        "from shop import (\n    rates,\n)\nfrom shop.core import money  # money\n"
    )
    assert project["use/parent.py"] == "import shop\nassert shop.core.money.total() == 12\n"
    assert "'shop.core.money.total'" in project["use/dotted.py"]


@pytest.mark.parametrize(
    "operations",
    [
        [move("shop/web", "shop/site/pages")],
        [move("shop/web", "web")],
        [move("shop", "store")],
        [move("shop/web/views.py", "shop/")],
        [move("shop/__init__.py", "shop/api.py")],
        [move("shop/prices.py", "shop/a/prices.py"), move("shop/rates.py", "shop/a/b/rates.py")],
    ],
)
def test_folders_and_several_moves(project, operations):
    project.write(PACKAGE).apply(*operations)
    assert project.python("main.py") == "fine\n"


def test_a_submodule_that_a_package_offers_stays_on_offer(project):
    project.write(
        {
            "a/__init__.py": "from . import one\n__all__ = ['one', 'two']\n",
            "a/one.py": "X = 1\n",
            "a/two.py": "X = 2\n",
            "main.py": "import a\nfrom a import *\nprint(a.one.X, one.X, two.X)\n",
        }
    )
    project.apply(move("a/one.py", "a/sub/first.py"), move("a/two.py", "a/sub/second.py"))
    assert project.python("main.py") == "1 1 2\n"


def test_top_level_modules_and_scripts(project):
    project.write(
        {
            "util.py": "X = 1\n",
            "main.py": "import util\nimport tools.b\nprint(util.X)\n",
            "taken.py": "import util\nlib = 2\nprint(util.X, lib)\n",
            "tools/a.py": "import b\nprint(b.Y)\n",
            "tools/b.py": "Y = 5\n",
        }
    )
    project.apply(move("util.py", "lib/helpers.py"), move("tools/a.py", "jobs/a.py"))
    assert [project.python(path) for path in ("main.py", "taken.py", "jobs/a.py")] == ["1\n", "1 2\n", "5\n"]


def test_stubs_entry_points_and_modes_go_along(project):
    files = {"a/cli.py": "def main(): ...\n", "a/cli.pyi": "", "pyproject.toml": 'go = "a.cli:main"\n'}
    project.write(files | {"README.md": "Run a.cli or a/cli.py.\n"})
    (project.root / "a/cli.py").chmod(0o755)
    prepared = project.apply(move("a/cli.py", "a/bin/cli.py"))
    assert set(project.files()) == {"a/bin/cli.py", "a/bin/cli.pyi", "pyproject.toml", "README.md"}
    assert project["pyproject.toml"] == 'go = "a.bin.cli:main"\n'
    assert (project.root / "a/bin/cli.py").stat().st_mode & 0o100
    assert "README.md:1" in prepared.notes[-1]


@pytest.mark.parametrize(
    ("operation", "error"),
    [
        (move("shop/nope.py", "shop/x.py"), errors.FileNotFoundError),
        (move("shop/prices.py", "shop/rates.py"), errors.FileAlreadyExistsError),
        (move("shop/prices.py", "shop/web.py"), errors.FileAlreadyExistsError),
        (move("shop/prices.py", "shop/rates/prices.py"), NameCollisionError),
        (move("shop/rates.py", "shop/total.py"), NameCollisionError),
        (move("shop/prices.py", "shop/my-prices.py"), InvalidNameError),
        (move("shop/prices.py", "shop/prices.txt"), InvalidNameError),
        (move("shop/prices.py", "../prices.py"), errors.PathEscapesRepoError),
        (move("shop/prices.py", ".git/prices.py"), errors.ProtectedPathError),
    ],
)
def test_refusals(project, operation, error):
    assert "Operation 1 (move_file)" in project.write(PACKAGE).refusal(error, operation)


@pytest.mark.parametrize("target", ["helpers.py", "a/sub/helpers.py", "b/util.py"])
def test_a_sibling_does_not_wait_for_the_alias_in_a_half_loaded_package(project, target):
    project.write(
        {
            "a/__init__.py": "from .core import Y\nfrom . import util\n",
            "a/core.py": "from . import util\nY = util.X\n",
            "a/util.py": "X = 1\n",
        }
    )
    project.apply(move("a/util.py", target))
    assert project.python("-c", "import a; print(a.Y, a.util.X)") == "1 1\n"


def test_a_module_may_take_its_function_s_name_only_if_nothing_uses_it_as_an_object(project):
    assert "shop/web/views.py" in project.write(PACKAGE).refusal(
        NameCollisionError, move("shop/prices.py", "shop/total.py")
    )
    project.write({"b/__init__.py": "from .m import f\n", "b/m.py": "def f(): return 1\n"})
    project.apply(move("b/m.py", "b/f.py"))
    assert project.python("-c", "import b; print(b.f())") == "1\n"


@pytest.mark.parametrize("library", ["json", "requests"])
def test_a_module_may_not_hide_a_library_in_use(project, library):
    project.write({"a.py": "", "b.py": f"from {library} import x\n"})
    assert "b.py:1" in project.refusal(NameCollisionError, move("a.py", f"{library}.py"))
    assert project.prepare(move("a.py", f"adapters/{library}.py")).change.files


def test_a_module_that_becomes_a_package_leaves_no_mentions(project):
    prepared = project.write(PACKAGE).prepare(move("shop/prices.py", "shop/prices/impl.py"))
    assert "Remaining mentions" not in "".join(prepared.notes)
