"""The project file, `.rice-factor.yaml`, which says how a repository is set up, tested and served."""

import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from executor.checks.setup import Setup
from executor.checks.testing import Suite
from executor.checks.tools import check_tool_name, version_range
from executor.checks.workspace import Project

PROJECT_FILE = ".rice-factor.yaml"
MAX_COMMAND_LENGTH = 20_000
Service = Literal["postgresql", "redis", "mysql"]
#: These variables decide which of the machine's folders a sandbox shows, or what the sandbox program loads.
_RESERVED_VARIABLES = re.compile(r"PATH|HOME|RUSTUP_HOME|GCONV_PATH|GLIBC_TUNABLES|LD_\w+|RICEFACTOR_\w+")


def _matching(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


def _as_script(value: object) -> object:
    """Join a list of lines into one script, which stops at the first line that fails."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(["set -e", *value] if len(value) > 1 else value).strip()
    return value.strip() if isinstance(value, str) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _without_repeats(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def check_report_path(text: str) -> str:
    """Return the text if it is empty, or a path or a glob inside the repository. Raises ValueError."""
    path = PurePosixPath(text)
    if text and (path.is_absolute() or ".." in path.parts or not path.parts or text.endswith(("/", "**"))):
        raise ValueError("Give a file's path inside the repository, such as reports/junit.xml.")
    if any("**" in part and part != "**" for part in path.parts):
        raise ValueError("In a glob, ** stands for whole folders, as in **/junit.xml.")
    return text


def check_select(command: str) -> str:
    """Return the command if it is empty, or has a place for the test files. Raises ValueError."""
    if command and "{files}" not in command:
        raise ValueError("Put {files} where the test files go, as in: pytest {files}")
    return command


def _check_version(version: str) -> str:
    version_range(version)
    return version


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,199}", name):
        raise ValueError("A variable's name has letters, digits and '_', and starts with no digit.")
    if _RESERVED_VARIABLES.fullmatch(name):
        raise ValueError(f"{name} belongs to the sandbox. Set it in the command that needs it.")
    return name


Name = Annotated[
    str,
    Field(max_length=100),
    _matching(r"\w([\w.: -]*[\w.:-])?", "A name has letters, digits, spaces, '.', ':', '-' and '_'."),
]
Command = Annotated[str, Field(max_length=MAX_COMMAND_LENGTH), BeforeValidator(_as_script)]
ReportPath = Annotated[str, Field(max_length=300), AfterValidator(check_report_path)]
Tool = Annotated[str, AfterValidator(check_tool_name)]
Version = Annotated[str, Field(max_length=100), AfterValidator(_check_version)]
Variable = Annotated[str, AfterValidator(_check_variable)]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class CheckSettings(_Settings):
    """One check, with the fields that the API takes."""

    command: Annotated[Command, _matching(r"(?s).+", "Give the command to run.")]
    #: A command that runs only the test files that are put in for `{files}`.
    select: Annotated[Command, AfterValidator(check_select)] = ""
    junit: ReportPath = ""
    coverage: ReportPath = ""
    required: bool = True
    timeout: int = Field(default=600, ge=1, le=86_400)
    #: The seconds to spend on planted faults. With none, it depends on how long the check takes.
    fault_budget: int | None = Field(default=None, ge=0, le=86_400)

    @model_validator(mode="before")
    @classmethod
    def _from_command(cls, value: object) -> object:
        return {"command": value} if isinstance(value, str | list) else value

    @property
    def suite(self) -> Suite:
        """What to run, and which reports to read."""
        return Suite(self.command, self.timeout, self.junit, self.coverage)


class WalkthroughSettings(_Settings):
    """One walkthrough. Its `plan` is whole, whether it was written inline or read from `path`."""

    name: Name
    plan: dict[str, Any]
    path: str = ""
    required: bool = False

    def as_written(self) -> object:
        """Return its entry in the file, in the shortest form."""
        named = {} if self.path and self.name == PurePosixPath(self.path).stem else {"name": self.name}
        entry = named | ({"required": True} if self.required else {})
        if self.path:
            return {"path": self.path, **entry} if entry else self.path
        return entry | self.plan


class ProjectFile(_Settings):
    """The contents of a project file. Every key is optional."""

    #: The version of each program that the project needs. "*" stands for any.
    tools: dict[Tool, Version] = Field(default={}, max_length=50)
    services: Annotated[list[Service], BeforeValidator(_as_list), AfterValidator(_without_repeats)] = []
    env: dict[Variable, Annotated[str, Field(max_length=10_000)]] = Field(default={}, max_length=200)
    setup: Command = ""
    setup_inputs: Annotated[
        list[Annotated[str, _matching(r"\S(.{0,188}\S)?", "Give one glob of at most 190 characters.")]],
        Field(max_length=100),
        BeforeValidator(_as_list),
    ] = []
    checks: dict[Name, CheckSettings] = Field(default={}, max_length=100)
    serve: Command = ""
    #: The seconds that the served app has to start listening.
    serve_timeout: int = Field(default=120, ge=1, le=3600)
    walkthroughs: list[WalkthroughSettings] = []

    @property
    def named_paths(self) -> list[str]:
        """The files that its walkthroughs were read from."""
        return [each.path for each in self.walkthroughs if each.path]

    def configure(self, project: Project) -> Project:
        """Return the project with this file's tools, services, variables and set-up."""
        setup = Setup(self.setup, self.setup_inputs) if self.setup else None
        supplied = replace(project, tools=self.tools, services=self.services, env=self.env)
        return replace(supplied, setup=setup, serve_timeout=self.serve_timeout)

    def to_yaml(self) -> str:
        """Return the text of a file that reads back as this one. Default values are left out."""
        values = self.model_dump(exclude_defaults=True)
        if self.walkthroughs:
            values["walkthroughs"] = [each.as_written() for each in self.walkthroughs]
        if not values:
            return ""
        return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20)


class _Dumper(yaml.SafeDumper):
    """Writes YAML as people do: lists indented, scripts as blocks, and no aliases."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        has_odd_spaces = re.search("[\x85\xa0\u2028\u2029]", data)
        style = '"' if has_odd_spaces else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
