"""Where a recipe's code and tests live in the repository."""

import keyword
import re
import sys
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from recipes.config import Config
from recipes.model import digest_of

# A package with one of these names would hide the standard library or the test runner.
_TAKEN = {
    *sys.stdlib_module_names,
    "coverage",
    "iniconfig",
    "packaging",
    "pluggy",
    "py",
    "pygments",
    "pytest",
}


#: Every build puts this comment in its tests' __init__.py.
BUILT_MARK = "# Lets these tests run in a checkout where the package is not installed."


def package_name(recipe_name: str) -> str:
    """The name under which a recipe's code is imported."""
    plain = unicodedata.normalize("NFKD", recipe_name).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9]+", "_", plain.lower()).strip("_")[:80] or digest_of(recipe_name)[:8]
    if name[0].isdigit():
        return f"recipe_{name}"
    return f"{name}_lib" if name in _TAKEN or keyword.iskeyword(name) else name


@dataclass(frozen=True)
class Layout:
    """The folders that one recipe owns, relative to the repository."""

    package: str
    source_dir: str
    tests_dir: str

    @classmethod
    def of(cls, recipe_name: str, config: Config) -> "Layout":
        """The tests' folder has a prefix, so that it never hides the package on the import path."""
        package = package_name(recipe_name)
        return cls(package, f"{config.source_root}/{package}", f"{config.tests_root}/test_{package}")

    @property
    def holdout_dir(self) -> str:
        """Where held-out tests are written, and where they are delivered."""
        return f"{self.tests_dir}/holdout"

    @property
    def folders(self) -> tuple[str, str]:
        """Everything that a build of the recipe may change."""
        return self.source_dir, self.tests_dir


def was_built(files: Mapping[str, str], layout: Layout) -> bool:
    """Whether these files came from a build, perhaps on another installation."""
    return BUILT_MARK in files.get(f"{layout.tests_dir}/__init__.py", "")
