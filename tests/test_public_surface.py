"""The server uses only what the libraries state in their `__init__.pyi`."""

import ast
import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest

import ricefactor

PACKAGES = [
    "executor",
    "recipes",
    "recipes.challenges",
    *(
        f"executor.{path.parent.name}"
        for path in Path(import_module("executor").__file__).parent.glob("*/__init__.pyi")
    ),
]


@pytest.mark.parametrize("name", PACKAGES)
def test_every_stated_name_exists(name):
    package = import_module(name)
    assert all(hasattr(package, each) or import_module(f"{name}.{each}") for each in package.__all__)


@pytest.mark.parametrize("name", PACKAGES)
def test_no_stated_name_hides_a_module(name):
    package = import_module(name)
    modules = {module.name for module in pkgutil.iter_modules(package.__path__)}
    assert all(inspect.ismodule(getattr(package, each)) for each in modules & set(package.__all__))


def test_the_server_imports_nothing_else():
    stated = {f"{package}.{name}" for package in PACKAGES for name in import_module(package).__all__}
    unstated = [
        f"{path}: {node.module}.{alias.name}"
        for path in Path(ricefactor.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in ("executor", "recipes")
        for alias in node.names
        if f"{node.module}.{alias.name}" not in stated
        and (node.module in PACKAGES or node.module not in stated)
    ]
    assert unstated == []
