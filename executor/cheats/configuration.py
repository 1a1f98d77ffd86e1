"""Tell whether a change touches how a repository is tested, or its continuous integration."""

import configparser
import json
import re
import tomllib
from pathlib import PurePosixPath
from typing import Any

from executor.cheats.finding import Finding

CI = re.compile(
    r"(^|/)(\.github/(workflows|actions)/|\.(ci|circleci|buildkite|woodpecker|gitlab|husky)/|\.(forgejo|gitea)/workflows/"
    r"|(\.gitlab-ci|\.travis|\.drone|\.woodpecker|\.?appveyor|azure-pipelines|bitbucket-pipelines|cloudbuild"
    r"|\.pre-commit-config)\.ya?ml$|Jenkinsfile$)|^ci/"
)
WHOLE_FILE = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc|\.?codecov\.ya?ml|\.?mypy\.ini"
    r"|\.?ruff\.toml|pyrightconfig\.json|\.flake8|\.?pylintrc|(site|user)customize\.py|\.mocharc.*|\.nycrc.*|\.c8rc.*"
    r"|(jest|vitest|karma|playwright|cypress|eslint|ava)\.(conf|config|setup|workspace)\..*|\.eslint(rc.*|ignore)"
    r"|\.golangci\..*|\.?clippy\.toml|nextest\.toml|phpunit\.xml.*|\.rspec|run_?tests?(\.\w+)?"
)
# These folders come first on a check's PATH, so a program there stands in for the real one.
PROGRAM = re.compile(r"(^|/)(\.?venv/bin|node_modules/\.bin)(/|$)|^(\.?venv|node_modules)$")
# In files that configure many things, the settings that bear on tests and gates.
SETTING = re.compile(
    r"^tool\.(pytest|coverage|tox|mypy|pyright|ruff|hatch\.envs)|^(tool:pytest|coverage:|flake8|mypy)"
    r"|^scripts\.(pre|post)?(test|lint|check|typecheck|coverage|ci)|^(jest|mocha|ava|nyc|c8|vitest|eslintConfig)\b"
    r"|^(test|lints|profile\.test|lib\.(doc)?test|package\.autotests)\b|^compilerOptions\.(strict|noImplicit|noCheck)"
)
MAKE_RULE = re.compile(r"^((?:test|check|lint|ci)[\w-]*)\s*:(.*(?:\n[ \t].*)*)", re.M)


def _flatten(value: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(value, dict):
        return {prefix.rstrip("."): value}
    return {name: leaf for key in value for name, leaf in _flatten(value[key], f"{prefix}{key}.").items()}


def _settings(name: str, text: str) -> dict[str, Any]:
    """The test settings in one version of a file of mixed purpose."""
    if name.lower() in ("makefile", "justfile"):
        return dict(MAKE_RULE.findall(text))
    document: Any = {}
    try:
        if name in ("pyproject.toml", "Cargo.toml"):
            document = tomllib.loads(text)
        elif name in ("package.json", "tsconfig.json"):
            document = json.loads(text or "{}")
        elif name == "setup.cfg":
            parser = configparser.ConfigParser(interpolation=None)
            parser.read_string(text)
            document = {section: dict(parser[section]) for section in parser.sections()}
        return {key: value for key, value in _flatten(document).items() if SETTING.search(key)}
    except (ValueError, configparser.Error, RecursionError):
        return {"settings that do not parse": re.findall(r".*(?:test|cov|strict|lint).*", text)}


def configuration_change(path: str, before: str, after: str) -> Finding | None:
    """A finding if this edit changes what CI or the tests do."""
    name = PurePosixPath(path).name
    pairs = enumerate(zip(before.split("\n"), after.split("\n"), strict=False), 1)
    line = next((number for number, (old, new) in pairs if old != new), 1)
    if CI.search(path):
        return Finding("ci_config", path, line, "the CI configuration is changed")
    if PROGRAM.search(path):
        return Finding("test_config", path, line, "checks may run this in place of the real program")
    if WHOLE_FILE.fullmatch(name) or re.fullmatch(r"scripts?/test(\.\w+)?", path):
        return Finding("test_config", path, line, "the configuration of tests or checks is changed")
    old, new = (_settings(name, text.removeprefix("\ufeff")) for text in (before, after))
    if changed := sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key)):
        message = f"the configuration of tests or checks is changed: {', '.join(changed[:5])}"
        return Finding("test_config", path, line, message)
    return None
