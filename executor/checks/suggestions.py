"""Suggesting a repository's set-up and checks, from the files at its top."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from executor.code.sources import Source
from executor.text import decode_document

#: By lock file: how to install, and how to run a package's program.
_NODE_MANAGERS = {
    "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "pnpm"),
    "yarn.lock": ("yarn install --frozen-lockfile", "yarn"),
    "package-lock.json": ("npm ci", "npm"),
}


@dataclass(frozen=True)
class Suggestion:
    """A check, or with no `name` a set-up command. `source` is the file that it was read from."""

    source: str
    name: str
    command: str
    junit: str = ""
    coverage: str = ""


def suggest(files: Source) -> list[Suggestion]:
    """Suggest commands without running any. A name that two languages would use gets its file's name too."""

    def text_of(path: str) -> str:
        return decode_document(state.data) if (state := files.read(path)) else ""

    wanted = (
        r"package\.json|pyproject\.toml|setup\.(py|cfg)|requirements.*\.txt|tox\.ini|pytest\.ini|Makefile"
    )
    top = {name: text_of(name) if re.fullmatch(wanted, name) else "" for name in files.names_in("")}
    found: list[Suggestion] = []
    for each in [*_python(top), *_node(top), *_others(top)]:
        taken = each.name and any(each.name == other.name for other in found)
        name = f"{each.name} {each.source}" if taken else each.name
        found.append(Suggestion(each.source, name, each.command, each.junit, each.coverage))
    if not any(each.name for each in found) and re.search(r"^test *:", top.get("Makefile", ""), re.MULTILINE):
        found.append(Suggestion("Makefile", "tests", "make test"))
    return found


def _python(top: dict[str, str]) -> Iterator[Suggestion]:
    lists = sorted(name for name in top if re.fullmatch(r"requirements[\w.-]*\.txt", name))
    manifests = [name for name in ("pyproject.toml", "setup.py", "setup.cfg") if name in top]
    if not (sources := [*manifests, *lists, *(name for name in ("pytest.ini", "tox.ini") if name in top)]):
        return
    said = "\n".join(top[name] for name in sources)
    tools = ["pytest", "pytest-cov", *(tool for tool in ("ruff",) if tool in said)]
    if "uv.lock" in top:
        yield Suggestion("uv.lock", "", f"uv sync --frozen --all-groups && uv pip install {' '.join(tools)}")
    else:
        package = "setup.py" in top or re.search(r"^\[(build-system|project)\]", said, re.MULTILINE)
        wanted = [*(["-e ."] if package else []), *(f"-r {name}" for name in lists), *tools]
        yield Suggestion(sources[0], "", f"python3 -m venv .venv && .venv/bin/pip install {' '.join(wanted)}")
    command = "python -m pytest --junitxml=junit.xml --cov --cov-report=xml"
    yield Suggestion(sources[0], "tests", command, "junit.xml", "coverage.xml")
    if "ruff" in tools:
        yield Suggestion(sources[0], "lint", "ruff check .")


def _node(top: dict[str, str]) -> Iterator[Suggestion]:
    try:
        package = json.loads(top["package.json"])
        scripts = {name: str(command) for name, command in package.get("scripts", {}).items()}
        needs = {*package.get("dependencies", ()), *package.get("devDependencies", ())}
    except (KeyError, ValueError, AttributeError, TypeError, RecursionError):
        return
    lock = next((name for name in _NODE_MANAGERS if name in top), "")
    install, manager = _NODE_MANAGERS.get(lock, ("npm install", "npm"))
    if needs:
        yield Suggestion(lock or "package.json", "", install)
    test = scripts.get("test", "")
    if "vitest" in test or ("vitest" in needs and not test):
        measured = any(name.startswith("@vitest/coverage-") for name in needs)
        # Vitest's report hides its own retries. Without them, a flaky test shows in the check's second run.
        command = "vitest run --retry=0 --reporter=default --reporter=junit --outputFile.junit=junit.xml"
        command += " --coverage --coverage.reporter=lcov" if measured else ""
        yield Suggestion(
            "package.json", "tests", command, "junit.xml", "coverage/lcov.info" if measured else ""
        )
    elif "node --test" in test:
        reporters = {"spec": "stdout", "junit": "junit.xml"}
        options = " ".join(
            f"--test-reporter={k} --test-reporter-destination={v}" for k, v in reporters.items()
        )
        yield Suggestion(
            "package.json", "tests", test.replace("node --test", f"node --test {options}"), "junit.xml"
        )
    elif test and "no test specified" not in test:
        yield Suggestion("package.json", "tests", f"{manager} test")
    for name in filter(scripts.get, ("lint", "typecheck")):
        yield Suggestion("package.json", name, f"{manager} run {name}")


def _others(top: dict[str, str]) -> Iterator[Suggestion]:
    if "go.mod" in top:
        yield Suggestion("go.mod", "", "go mod download && go install gotest.tools/gotestsum@latest")
        command = '"$(go env GOPATH)/bin/gotestsum" --junitfile junit.xml -- -coverprofile=cover.out ./...'
        yield Suggestion("go.mod", "tests", command, "junit.xml", "cover.out")
        yield Suggestion("go.mod", "vet", "go vet ./...")
    if "Cargo.toml" in top:
        yield Suggestion("Cargo.toml", "", "cargo fetch")
        yield Suggestion("Cargo.toml", "tests", "cargo test --offline")
    if "pom.xml" in top:
        yield Suggestion("pom.xml", "", "mvn --batch-mode test -Dmaven.test.failure.ignore")
        yield Suggestion(
            "pom.xml", "tests", "mvn --batch-mode --offline test", "target/surefire-reports/*.xml"
        )
