"""A recipe's own Python environment: its declared packages, the test runner, and nothing else."""

import compileall
import functools
import importlib.util
import sys
import sysconfig
import venv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from executor import processes
from recipes.errors import InterruptedBuildError

_RUNNER_MODULES = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "coverage")
_INSTALL_SECONDS = 900
_MEASURE_CHILDREN = (
    'import os; os.getenv("COVERAGE_PROCESS_START") and __import__("coverage").process_startup()'
)


@dataclass(frozen=True)
class Environment:
    """A virtual environment. It borrows pytest and coverage from our own, so it needs no network for them."""

    folder: Path

    @classmethod
    def create(cls, folder: Path) -> "Environment":
        """Create an environment with no packages."""
        venv.EnvBuilder(symlinks=True).create(folder)
        borrowed = folder / "borrowed"
        borrowed.mkdir()
        for path in runner_paths():
            (borrowed / path.name).symlink_to(path)
        environment = cls(folder)
        (environment.site_packages / "borrowed.pth").write_text(f"{borrowed}\n{_MEASURE_CHILDREN}\n")
        environment.runner.write_bytes(
            resources.files("recipes.checks.inside").joinpath("run_tests.py").read_bytes()
        )
        return environment

    @property
    def paths(self) -> list[Path]:
        """The paths that a sandbox has to show, for the environment to work in it."""
        return [self.folder, *runner_paths()]

    @property
    def python(self) -> Path:
        """The interpreter."""
        return self.folder / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        """Where its packages are."""
        places = {"base": str(self.folder), "platbase": str(self.folder)}
        return Path(sysconfig.get_path("purelib", "venv", places))

    @property
    def runner(self) -> Path:
        """The program that runs the tests."""
        return self.folder / "run_tests.py"

    def install(self, packages: Sequence[str], cancelled: Callable[[], bool]) -> None:
        """Install packages. This happens outside the sandbox, so none of their own code may run.

        So it takes wheels only, and our own interpreter compiles them: the environment's would run their
        .pth files as it starts.
        """
        options = ["--python", str(self.python), "--only-binary", ":all:", "--no-progress"]
        options += ["--no-compile-bytecode"]
        command = [sys.executable, "-P", "-m", "uv", "pip", "install", *options, "--", *packages]
        result = processes.run(command, cwd=self.folder, timeout=_INSTALL_SECONDS, cancelled=cancelled)
        if not result.ok:
            cause = " ".join(result.stderr.split())[-1500:] or result.ending
            raise InterruptedBuildError(f"Could not install {', '.join(packages)} from wheels: {cause}")
        compiler = [sys.executable, "-I", "-m", "compileall", "-qq", "-j0", str(self.site_packages)]
        processes.run(compiler, cwd=self.folder, timeout=_INSTALL_SECONDS, cancelled=cancelled)


@functools.cache
def runner_paths() -> tuple[Path, ...]:
    """Return the borrowed modules' paths. They are compiled now, as the sandbox cannot save bytecode."""
    specs = (importlib.util.find_spec(name) for name in _RUNNER_MODULES)
    origins = [Path(spec.origin).resolve() for spec in specs if spec and spec.origin]
    paths = tuple(origin.parent if origin.name == "__init__.py" else origin for origin in origins)
    for path in paths:
        if path.is_dir():
            compileall.compile_dir(path, maxlevels=0 if path.name == "pygments" else 3, quiet=2)
    return paths
