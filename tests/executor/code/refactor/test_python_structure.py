"""extract_interface and enforce_dependency."""

import pytest

from executor.code import errors
from executor.code.refactor.errors import (
    AmbiguousSymbolError,
    DependencyViolationError,
    InvalidNameError,
    NameCollisionError,
    SymbolNotFoundError,
)

STORE = {
    "app/__init__.py": "",
    "app/models.py": "class Item: ...\nclass Key: ...\n",
    "app/base.py": "from .models import Key\nclass Base:\n    def drop(self, key: Key) -> None: ...\n",
    "app/store.py": '''
        """Storage."""

        from .base import Base
        from .models import Item

        LIMIT = 3


        class Store(Base):
            name: str = "store"

            def __init__(self):
                self._items = []

            def add(self, item: Item, *, limit: int = LIMIT, copy=False) -> "Store":
                return self

            @property
            def size(self) -> int:
                return 0

            async def flush(self): pass

            def _check(self): pass


        DEFAULT = Store()
    ''',
}
FITS = """
import typing
from {module} import {name} as P
from app.store import Store
print(sorted(n for n in vars(P) if n[0] != "_"), list(P.__annotations__))
print(isinstance(Store(), typing.runtime_checkable(P)), isinstance(1, P))
"""


def extract(**extra):
    return {"type": "extract_interface", "from": "app/store.py", "symbol": "Store", **extra}


@pytest.mark.parametrize(
    ("to", "module", "name"),
    [
        (None, "app.store", "StoreProtocol"),
        ("Storage", "app.store", "Storage"),
        ("app/ports.py", "app.ports", "StoreProtocol"),
        ("app/ports.py:Storage", "app.ports", "Storage"),
        ("./app/store.py", "app.store", "StoreProtocol"),
    ],
)
def test_the_class_fits_its_protocol(project, to, module, name):
    project.write(STORE).apply(extract(to=to))
    output = project.python("-c", FITS.format(module=module, name=name))
    assert output == "['add', 'drop', 'flush', 'size'] ['name']\nTrue False\n"
    written = project[module.replace(".", "/") + ".py"]
    assert 'def add(self, item: Item, *, limit: int = ..., copy=False) -> "Store": ...' in written
    assert "from app.models import Key" in written


def test_a_generic_class_gives_a_generic_protocol(project):
    source = "from typing import Generic, TypeVar\nT = TypeVar('T')\n"
    source += "class Store(Generic[T]):\n\tdef get(self) -> T: ..."
    project.write({"app/store.py": source}).apply(extract(), extract(to="app/ports.py"))
    assert (
        project.python(
            "-c", "from app import ports, store; ports.StoreProtocol[int], store.StoreProtocol[int]"
        )
        == ""
    )


def test_types_from_the_class_s_own_body_are_named_in_full(project):
    source = """
        from datetime import date
        class Store:
            class Kind: ...
            Id = int
            date: date
            def find(self, key: Id, day: date) -> list[Kind]: ...
    """
    project.write({"app/store.py": source}).apply(extract())
    assert "def find(self, key: Store.Id, day: date) -> list[Store.Kind]: ..." in project["app/store.py"]
    project.python("app/store.py")


def test_extraction_refusals(project):
    project.write(STORE)
    assert "app/store.py:6" in project.refusal(NameCollisionError, extract(to="LIMIT"))
    assert "not a top-level class" in project.refusal(SymbolNotFoundError, extract(symbol="LIMIT"))
    assert "exists" in project.refusal(errors.FileAlreadyExistsError, extract(to="app/base.py"))
    assert "file.py:Name" in project.refusal(InvalidNameError, extract(to="app.ports"))


def test_a_file_with_one_class_needs_no_symbol(project):
    project.write(STORE).apply(extract(symbol=None))
    assert "class StoreProtocol(Protocol)" in project["app/store.py"]
    several = extract(symbol=None) | {"from": "app/models.py"}
    assert project.refusal(errors.ArtifactSchemaError, several).endswith("\n- Item\n- Key")


LAYERS = {
    "src/app/__init__.py": "",
    "src/app/web/views.py": "import app.domain.clean\n",
    "src/app/webhooks.py": "",
    "src/app/domain/clean.py": "from app import webhooks\n# import app.web\n",
    "src/app/domain/dirty.py": "import app.web.views\nfrom .. import web\n"
    "def f():\n    from ..web.views import x\n",
    "src/app/domain/remote.py": "from requests.auth import basic\n",
}


def forbid(source, target):
    return {"type": "enforce_dependency", "from": source, "to": target}


@pytest.mark.parametrize(
    "rule",
    [
        forbid("src/app/domain", "src/app/web/"),
        forbid("app.domain", "app.web"),
        forbid("domain", "web"),
        forbid("src/app/domain/**/*.py", "app.web.*"),
        forbid("app/domain", "app/web/**"),
    ],
)
def test_a_broken_rule_lists_the_imports(project, rule):
    assert project.write(LAYERS).refusal(DependencyViolationError, rule).splitlines()[1:] == [
        "- src/app/domain/dirty.py:1: import app.web.views",
        "- src/app/domain/dirty.py:2: from .. import web",
        "- src/app/domain/dirty.py:4: from ..web.views import x",
    ]


def test_a_rule_may_name_an_installed_package(project):
    assert "remote.py:1" in project.write(LAYERS).refusal(
        DependencyViolationError, forbid("app.domain", "requests")
    )


def test_a_rule_that_holds_changes_nothing(project):
    prepared = project.write(LAYERS).prepare(forbid("src/app/domain/clean.py", "app.web"))
    assert not prepared.change.files
    assert "(files checked: 1)" in prepared.notes[0]


@pytest.mark.parametrize("rule", [forbid("app.domian", "app.web"), forbid("app.domain", "app.wbe")])
def test_a_misspelled_rule_does_not_pass(project, rule):
    assert "no Python module" in project.write(LAYERS).refusal(errors.FileNotFoundError, rule)


def test_a_short_name_is_a_library_if_one_is_imported_and_must_be_unique_otherwise(project):
    project.write(LAYERS | {"src/app/web/requests.py": "", "src/app/domain/views.py": ""})
    assert "remote.py:1" in project.refusal(DependencyViolationError, forbid("domain", "requests"))
    assert "src/app/web/views" in project.refusal(AmbiguousSymbolError, forbid("domain", "views"))
