"""Module-level names. In each project, exactly the names marked with § must change."""

import pytest

from tests.executor.code.refactor.projects import rename

CASES = {
    "imports, aliases and re-exports": {
        "pkg/core.py": '''
            def §load(path):
                """load a file."""
                return §load(path[1:]) if path else "load"  # load again

            def load_all(): return [§load(p) for p in "ab"]
        ''',
        "pkg/__init__.py": 'from .core import §load as §load\n__all__ = ["§load"]\n__all__ += ("§load",)\n',
        "main.py": """
            import json, pkg.core, pkg.core as c
            from pkg import (
                §load,
                core,
            )
            from pkg.core import §load as read
            json.load, pkg.§load, pkg.core.§load, c.§load, core.§load, read, §load
            print(f"{§load('')!r:>{len(§load(''))}} load", dict(load=§load))
        """,
        "other.py": "def load(): ...\nload()\n",
        "README.md": "Call load.\n",
    },
    "star imports": {
        "pkg/core.py": "def §load(): ...\n",
        "pkg/hidden.py": "from .core import §load\n__all__ = ['other']\nother = §load\n",
        "pkg/__init__.py": "from .core import *\n",
        "main.py": "from pkg import *\nimport pkg\n§load(), pkg.§load()\n",
        "unseen.py": "from pkg.hidden import *\ndef f(): return load\n",
    },
    "shadowing": {
        "pkg/core.py": """
            §load = 1
            def parameter(load=§load): return load
            def local():
                load = 2
                def inner():
                    nonlocal load
                    load += 1
                return lambda: load
            def changes():
                global §load
                §load += 1
            def walrus(): return [(load := n) for n in ()], load
            def caught():
                try: pass
                except Exception as load: return load
            def matched(x):
                match x:
                    case [load]: return load
            squares = [load for load in range(§load)], lambda load: load
            class Holder:
                load = §load
                again = load
                def method(self): return §load, self.load
            del §load
        """,
    },
    "patch targets": {
        "pkg/core.py": "def §load(): ...\n",
        "pkg/user.py": "from pkg.core import §load\n",
        "pkg/other.py": "def load(): ...\n",
        "tests/test_it.py": """
            from unittest import mock
            from unittest.mock import patch as fake
            from pkg import core, other
            HOME = "pkg.core"
            TARGET = "pkg.core.§load"
            LABEL = "pkg.core.load"
            @mock.patch("pkg.core.§load")
            @fake(target="pkg.user.§load")
            @fake("pkg.other.load")
            def test(monkeypatch, mocker):
                fake(TARGET), fake(f"{HOME}.§load"), fake(HOME + ".§load")
                mock.patch.object(core, "§load"), mock.patch.object(other, "load")
                mock.patch.multiple("pkg.core", §load=1)
                monkeypatch.setattr("pkg.core.§load", "load"), monkeypatch.setattr(core, "§load", "load")
                mocker.patch("pkg.user.§load"), mocker.spy(core, "§load"), getattr(core, "§load")
        """,
    },
    "quoted annotations": {
        "pkg/core.py": """
            from typing import Annotated, Generic, Literal, Optional, TypeAlias, TypeVar, cast
            class §load:
                def a(self, x: "§load", y: Optional["§load"], z: "list[§load]" = "load") -> "§load": ...
                def b(self, x: Literal["load"], y: Annotated["§load", "load"]): cast("§load", "load")
            T = TypeVar("T", bound="§load")
            Many = list["§load"]
            Alias: TypeAlias = "§load"
            text: str = {"load": 1}["load"]
        """,
        "main.py": "import pkg.core\nx: 'pkg.core.§load'\n",
    },
    "newer syntax": {
        "pkg/core.py": """
            class §load: ...
            type Alias[T] = list[§load]
            def generic[load](x: load) -> load: return f"{x["load"]}"
            match 1:
                case §load(load=1): pass
        """,
    },
    "stubs and entry points": {
        "pkg/core.py": "def §load(): ...\n",
        "pkg/core.pyi": "def §load() -> None: ...\n",
        "pyproject.toml": '[project.scripts]\nload = "pkg.core:§load"\nother = "elsewhere:load"\n',
    },
    "fallback definitions": {
        "pkg/core.py": "def §load(): ...\n",
        "main.py": """
            try:
                from pkg.core import §load
            except ImportError:
                def §load(): ...
            def late():
                from pkg.core import §load
                return §load()
        """,
    },
    "fixtures": {
        "pkg/core.py": "import pytest\n@pytest.fixture\ndef §load(): ...\n",
        "tests/conftest.py": "from pkg.core import §load\n",
        "tests/test_it.py": """
            import pytest
            def test_a(§load): return §load
            @pytest.mark.usefixtures("§load")
            def test_b(): ...
            @pytest.mark.parametrize("load", [1])
            def test_c(load): ...
            def helper(load): ...
        """,
    },
}


@pytest.mark.parametrize("case", CASES)
def test_follows_scope(project, case):
    prepared = project.renames_marked(CASES[case], "pkg/core.py", "load", "fetch")
    assert prepared.flags == []


@pytest.mark.parametrize("folder", ["src/acme/tools", "libs/a/src/acme/tools", "backend/acme/tools"])
def test_finds_namespace_packages_under_any_source_root(project, folder):
    files = {
        f"{folder}/core.py": "def §load(): ...\n",
        f"{folder}/near.py": "from .core import §load\n",
        "tests/test_it.py": "from acme.tools.core import §load\n",
    }
    project.renames_marked(files, f"{folder}/core.py", "load", "fetch")


def test_a_module_does_not_stand_in_for_an_installed_one_of_its_name(project):
    files = {
        "app/adapters/yaml.py": "def §load(): ...\n",
        "app/json.py": "from app.adapters.yaml import §load\n",
        "app/main.py": "import yaml\nfrom json import load\nyaml.load\n",
    }
    project.renames_marked(files, "app/adapters/yaml.py", "load", "fetch")


def test_a_function_named_like_its_module(project):
    files = {
        "pkg/load.py": "def §load(): ...\nLIMIT = 1\n",
        "pkg/__init__.py": "from .load import §load\n",
        "main.py": "from pkg import §load\nfrom pkg.load import LIMIT\npatch('pkg.load.LIMIT')\n",
    }
    project.renames_marked(files, "pkg/load.py", "load", "fetch")


def test_a_module_that_redefines_the_name_keeps_its_own(project):
    wrapper = "from core import load\nfirst = load\ndef load(): return first() + 1\nprint(load())\n"
    project.write({"core.py": "def load(): return 1\n", "main.py": wrapper})
    project.apply(rename("core.py", "load", "fetch"))
    assert project["main.py"] == wrapper.replace("import load", "import fetch as load")
    assert project.python("main.py") == "2\n"


def test_renaming_to_an_existing_alias_drops_the_alias(project):
    project.write(
        {"core.py": "def load(): return 1\n", "main.py": "from core import load as fetch\nfetch()\n"}
    )
    project.apply(rename("core.py", "load", "fetch"))
    assert project["main.py"] == "from core import fetch\nfetch()\n"


def test_parameters_take_their_keyword_arguments_along(project):
    files = {
        "core.py": """
            class Base:
                def send(self, §size): return §size
            class Child(Base):
                def send(self, §size=1): return super().send(§size=§size)
            def other(size): ...
            Child().send(§size=2), other(size=3)
        """
    }
    project.renames_marked(files, "core.py", "Base.send.size", "count")


def test_remaining_mentions_are_listed(project):
    prepared = project.renames_marked(
        CASES["imports, aliases and re-exports"], "pkg/core.py", "load", "fetch"
    )
    notes = "\n".join(prepared.notes)
    assert "README.md:1: Call load." in notes
    assert 'pkg/core.py:2: """load a file."""' in notes
    assert notes.index("pkg/core.py:2:") < notes.index("README.md:1:") < notes.index("other.py:1:")
    assert "built-in Python engine" in notes


def test_a_star_imported_variable_that_is_set_again_is_the_same_one(project):
    files = {
        "base.py": "§APPS = []\n",
        "dev.py": "from base import *\n§APPS += ['debug']\n",
        "prod.py": "from base import *\n§APPS = §APPS + ['cache']\n",
        "other.py": "APPS = 1\n",
    }
    project.renames_marked(files, "base.py", "APPS", "PLUGINS")
