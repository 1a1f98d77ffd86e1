"""A repository's checks and walkthroughs, and their results."""

import copy
import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Exists, OuterRef, Q
from pydantic import ValidationError as SettingError

from executor.browser import HostPattern
from executor.checks import PROJECT_FILE, ProjectFile, Setup, Suite, check_report_path, check_select
from executor.text import counted, lines_of
from ricefactor.accounts.models import User
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.approvals.standing import CheckSummary
from ricefactor.artifacts.models import Artifact, Revision
from ricefactor.checks.planting_report import Mutants, Survivor
from ricefactor.checks.reports import Report, Verdict
from ricefactor.checks.suite_report import rewrite_text
from ricefactor.repos.models import Repository
from ricefactor.runs.models import Run

_NAME = RegexValidator(r"\A\w[\w.: -]*\Z", "Use letters, digits, spaces, '.', ':', '-' and '_'.")
_COMMAND_LENGTH = 20_000
_MOST_REGISTRIES = 50
NO_SANDBOX = "SANDBOX_UNAVAILABLE"
NOT_NEEDED = "NOT_NEEDED"
NEEDS_CONSENT = "NEEDS_CONSENT"
#: The error code of a check whose command ran and failed.
CHECK_FAILED = "CHECK_FAILED"
#: The error code of evidence that needs a check to pass first.
NO_PASSING_CHECK = "NO_PASSING_CHECK"
#: Why a trial ended with no result, by its error code.
_NOT_RUN = {
    NOT_NEEDED: "it was no longer needed",
    NO_PASSING_CHECK: "the tests do not pass as they are",
    NEEDS_CONSENT: "no reviewer has given its set-up the network",
    "INVALID_PROJECT_FILE": "the project file cannot be read",
    "CANCELLED": "it was cancelled",
    NO_SANDBOX: "there is no sandbox",
    "WORKER_LOST": "its worker stopped",
    "SETUP_FAILED": "the set-up command failed",
    "TOOL_UNAVAILABLE": "a tool that the project needs could not be installed",
    "SERVICE_FAILED": "a service that the project needs did not start",
    "SUBMODULE_UNAVAILABLE": "a submodule could not be fetched",
    "LFS_OBJECT_MISSING": "a file in Git LFS could not be fetched",
    "LFS_NOT_INSTALLED": "git-lfs is not installed",
}


def not_run_reason(error_code: str) -> str:
    """Say why a trial with this error code has no result, as the end of a sentence."""
    return _NOT_RUN.get(error_code, f"an error stopped it ({error_code})")


def store_path() -> Path:
    """Where this machine keeps scratch copies and cached set-ups. All of it can be made again."""
    return Path(settings.RICEFACTOR_HOME, "cache", "checks").resolve()


def validate_plan(payload: object) -> None:
    """Refuse what is not a BrowserPlan that can run with nobody there."""
    from executor.browser import BrowserError
    from executor.checks.walk import parse_walkthrough  # Loads Playwright.

    if not isinstance(payload, dict):
        raise ValidationError("A plan has `hosts` and `steps`, written in YAML or JSON.")
    try:
        plan = parse_walkthrough(payload)
    except BrowserError as error:
        raise ValidationError(str(error)) from None
    if plan.secrets or plan.login:
        raise ValidationError(
            "A walkthrough cannot use secrets or a saved login: the app is unapproved code."
        )


def validate_report_path(text: str) -> None:
    """Refuse what is not a path, or a glob, inside the workspace."""
    _validate(check_report_path, text)


def validate_select(command: str) -> None:
    """Refuse a command that has no place for the test files."""
    _validate(check_select, command)


def _validate(check: Callable[[str], str], text: str) -> None:
    try:
        check(text)
    except ValueError as error:
        raise ValidationError(str(error)) from None


class BranchFile(models.Model):
    """The project file as it was last read from one branch, or from a folder, whose `branch` is empty."""

    repository = models.ForeignKey(Repository, on_delete=models.CASCADE, related_name="project_files")
    branch = models.CharField(max_length=255, blank=True)
    commit = models.CharField(max_length=64, blank=True)
    stamp = models.CharField(max_length=64, blank=True, help_text="A hash of it and its walkthrough files.")
    paths = models.JSONField(default=list, blank=True, help_text="The walkthrough files that it names.")
    error = models.TextField(blank=True, help_text="Its mistake. The rows are those from before it.")
    environment = models.JSONField(null=True, blank=True, help_text="Its values for `Environment`, if any.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "branch"], name="project_file_once")]

    def __str__(self) -> str:
        return f"{PROJECT_FILE} of {self.repository} {self.branch}".strip()

    @classmethod
    def of(cls, repository: Repository, branch: str = "") -> "BranchFile":
        """Return the row of a branch, by default the usual one. It is unsaved if there is none yet."""
        branch = _file_branch(repository, branch)
        return repository.project_files.filter(branch=branch).first() or cls(
            repository=repository, branch=branch
        )

    def is_among(self, paths: Iterable[str]) -> bool:
        """Return whether one of the paths is the project file, or a walkthrough that it names."""
        return not {PROJECT_FILE, *self.paths}.isdisjoint(paths)


def _file_branch(repository: Repository, branch: str) -> str:
    """A folder has no usual branch, and one project file whatever is checked out."""
    return (branch or repository.branch) if repository.branch else ""


def validate_registries(text: str) -> None:
    """Refuse what is not a list of hosts, one a line."""
    if len(lines := lines_of(text)) > _MOST_REGISTRIES:
        raise ValidationError(f"Give at most {_MOST_REGISTRIES} hosts.")
    for line in lines:
        try:
            host = HostPattern.parse(line)
        except ValueError as error:
            raise ValidationError(f"{error}, one a line and with no path.") from None
        if not (host.port or "." in host.name or "://" in line):
            raise ValidationError(
                f"{line!r} is not a full host name. Give the host in the registry's address, as the package "
                "manager prints it, and any host that serves its files."
            )


class Environment(models.Model):
    """How a repository's code is set up and served. The row holds an admin's values; `of` adds the file's."""

    #: The fields that a project file can set.
    PROJECT_FIELDS = (
        "setup_command", "setup_inputs", "serve_command", "serve_timeout", "tools", "services", "env"
    )  # fmt: skip
    #: The fields to which the project file has given a value, or None if there is no file.
    from_file: frozenset[str] | None = None

    repository = models.OneToOneField(Repository, on_delete=models.CASCADE, related_name="environment")
    setup_command = models.TextField(
        "set-up command",
        blank=True,
        max_length=_COMMAND_LENGTH,
        help_text="Installs dependencies, with the network, such as npm ci. Its result is cached.",
    )
    setup_inputs = models.TextField(
        "set-up inputs",
        blank=True,
        max_length=_COMMAND_LENGTH,
        help_text="Set up again when these change, one glob a line. Empty: manifests and lock files.",
    )
    registries = models.TextField(
        "package registries",
        blank=True,
        max_length=_COMMAND_LENGTH,
        validators=[validate_registries],
        help_text="Hosts that agents and unapproved proposals may install dependencies from, one a line.",
    )
    serve_command = models.TextField(
        blank=True, max_length=_COMMAND_LENGTH, help_text="Serves the app on $PORT, for walkthroughs."
    )
    serve_timeout = models.PositiveIntegerField(
        "time to start (seconds)", default=120, validators=[MinValueValidator(1), MaxValueValidator(3600)]
    )
    tools = models.JSONField(default=dict, blank=True, help_text="The version of each program to supply.")
    services = models.JSONField(default=list, blank=True, help_text="They start afresh for each command.")
    env = models.JSONField("variables", default=dict, blank=True, help_text="Everyone with access sees them.")
    detected = models.BooleanField(default=False, editable=False, help_text="No admin has edited it.")
    memory_mb = models.PositiveIntegerField(
        "memory limit (MB)", default=4096, validators=[MinValueValidator(128), MaxValueValidator(2**20)]
    )
    allow_unsandboxed = models.BooleanField(
        "run without a sandbox where there is none",
        default=False,
        help_text="Every proposal's code then runs with this server's rights, before anyone has read it.",
    )

    def __str__(self) -> str:
        return f"Environment of {self.repository}"

    @property
    def setup(self) -> Setup | None:
        """The set-up command and its inputs, if there is one."""
        return Setup(self.setup_command, lines_of(self.setup_inputs)) if self.setup_command else None

    @property
    def key(self) -> str:
        """All that decides how a check runs. A result says nothing about another key."""
        fields = ("setup_command", "setup_inputs", "tools", "services", "env", "memory_mb")
        return json.dumps([getattr(self, name) for name in fields], sort_keys=True)

    @property
    def serving_key(self) -> str:
        """All that decides how a walkthrough's app runs."""
        return json.dumps([self.key, self.serve_command, self.serve_timeout])

    @property
    def has_project_settings(self) -> bool:
        """Whether any field that a project file could set differs from its default."""
        return any(map(self._is_set, self.PROJECT_FIELDS))

    def _is_set(self, name: str) -> bool:
        return bool(getattr(self, name) != getattr(Environment(), name))

    def clean(self) -> None:
        try:
            file = ProjectFile(tools=self.tools, services=self.services, env=self.env)
        except SettingError as error:
            causes = {
                str(
                    place[0]
                ): f"{place[1] if len(place) > 1 else 'It'}: {cause.removeprefix('Value error, ')}"
                for place, cause in ((fault["loc"], fault["msg"]) for fault in error.errors())
            }
            raise ValidationError(causes) from None
        self.services = file.services

    @classmethod
    def own(cls, repository: Repository) -> "Environment":
        """Return the repository's row, or the defaults."""
        return cls.objects.filter(repository=repository).first() or cls(repository=repository)

    @classmethod
    def of(cls, repository: Repository, branch: str = "") -> "Environment":
        """Return the settings that hold on a branch, by default the usual one. They are not for saving."""
        return cls.own(repository).beside(BranchFile.of(repository, branch).environment)

    def beside(self, file: dict[str, Any] | None) -> "Environment":
        """Return these settings with a project file's. An admin's values win.

        Detected values hold as long as the detected checks that need them, unless the file has its own.
        """
        if file is None:
            return self
        merged = copy.copy(self)
        for name in self.PROJECT_FIELDS:
            own, value = getattr(self, name), file[name]
            if self.detected and not file["has_checks"]:
                if isinstance(own, dict):
                    value = own | value
                elif isinstance(own, list):
                    value = list(dict.fromkeys(own + value))
                elif value == getattr(Environment(), name):
                    value = own
            elif not self.detected and self._is_set(name):
                if isinstance(own, dict):
                    value = value | own
                else:
                    value = list(dict.fromkeys(value + own)) if isinstance(own, list) else own
            setattr(merged, name, value)
        if self.setup_command and not self.detected:
            merged.setup_inputs = self.setup_inputs
        merged.from_file = frozenset(
            name
            for name in self.PROJECT_FIELDS
            if merged._is_set(name)
            and (getattr(merged, name) != getattr(self, name) or (self.detected and file["has_checks"]))
        )
        return merged

    def given_way(self) -> dict[str, Any]:
        """Return the default of each detected field whose value the project file has taken the place of."""
        file = BranchFile.of(self.repository).environment
        if not (self.detected and file):
            return {}
        held = self.beside(file)
        return {
            name: getattr(Environment(), name)
            for name in self.PROJECT_FIELDS
            if file["has_checks"] or (getattr(held, name) == file[name] and held._is_set(name))
        }

    def trusted_commands(self) -> list[str] | None:
        """Return the commands that an admin wrote, or None if no command comes from a project file."""
        if self.from_file is None:
            return None
        own = [
            getattr(self, name) for name in ("setup_command", "serve_command") if name not in self.from_file
        ]
        checks = self.repository.checks.filter(file=None, detected=False).values_list("command", "select")
        return [*own, *(command for commands in checks for command in commands if command)]


class NamedSetting(models.Model):
    """A check or a walkthrough. With a `file` it holds on that file's branch, and otherwise on all."""

    file = models.ForeignKey(
        BranchFile, null=True, blank=True, editable=False, on_delete=models.CASCADE, related_name="+"
    )
    detected = models.BooleanField(default=False, editable=False, help_text="No admin has edited it.")

    #: Selects, among the repository's own rows, those that an admin saved. Only they replace the file's.
    BY_AN_ADMIN = Q()

    class Meta:
        abstract = True

    @classmethod
    def of(cls, repository: Repository, branch: str = "") -> models.QuerySet[Self]:
        """Return those that hold on a branch, by default the usual one.

        An admin's own replaces the file's of the same name. Detected ones hold until the file has any.
        """
        rows: Any = cls._default_manager.filter(repository=repository)
        in_file = Q(file__branch=_file_branch(repository, branch))
        has_namesake = Exists(rows.filter(in_file, name=OuterRef("name")))
        own = Q(file=None, detected=False)
        is_replaced = Exists(rows.filter(own & cls.BY_AN_ADMIN, name=OuterRef("name")))
        held: models.QuerySet[Self] = rows.filter(
            (own & cls.BY_AN_ADMIN)
            | (own & ~has_namesake)
            | (in_file & ~is_replaced)
            | (Q(detected=True) & ~Exists(rows.filter(in_file)))
        ).annotate(replaces_files=has_namesake)
        return held


def _named_once(noun: str) -> list[models.BaseConstraint]:
    return [
        models.UniqueConstraint(
            fields=["repository", "name"], condition=Q(file=None), name=f"{noun}_name_once"
        ),
        models.UniqueConstraint(fields=["file", "name"], name=f"{noun}_name_once_in_file"),
    ]


class Check(NamedSetting):
    """A shell command that runs on every proposed change."""

    repository = models.ForeignKey(Repository, on_delete=models.CASCADE, related_name="checks")
    name = models.CharField(max_length=100, validators=[_NAME])
    command = models.TextField(max_length=_COMMAND_LENGTH, help_text="A shell command; exit status 0 passes.")
    select = models.TextField(
        "command for chosen files",
        blank=True,
        max_length=_COMMAND_LENGTH,
        validators=[validate_select],
        help_text="Runs only the test files that are put in for {files}.",
    )
    required = models.BooleanField(default=True, help_text="A failure blocks approval.")
    timeout = models.PositiveIntegerField(
        "time limit (seconds)", default=600, validators=[MinValueValidator(1), MaxValueValidator(86_400)]
    )
    junit = models.CharField(
        "test report",
        max_length=300,
        blank=True,
        validators=[validate_report_path],
        help_text="The JUnit XML that the command writes, such as junit.xml. With it, each test is followed.",
    )
    coverage = models.CharField(
        "coverage report",
        max_length=300,
        blank=True,
        validators=[validate_report_path],
        help_text="The Cobertura, LCOV or Go report that it writes. Added lines that no test ran are marked.",
    )
    fault_budget = models.PositiveIntegerField(
        "time for planted faults (seconds)",
        null=True,
        blank=True,
        validators=[MaxValueValidator(86_400)],
        help_text="0 plants none. Empty: five times what the check takes, from 1 to 30 minutes.",
    )

    class Meta:
        ordering = ["pk"]
        constraints = _named_once("check")

    def __str__(self) -> str:
        return self.name

    @property
    def suite(self) -> Suite:
        """What to run, and which reports to read."""
        return Suite(self.command, self.timeout, self.junit, self.coverage)

    @property
    def plants_faults(self) -> bool:
        """Whether faults are planted to try its tests."""
        return bool(self.select) and self.fault_budget != 0

    def new_result(self, artifact: Artifact) -> "CheckResult":
        """Return an unsaved, queued result of this check for the change."""
        return CheckResult.queued(artifact, self.name, required=self.required, command=self.command)


class Baseline(models.Model):
    """What a check said about a tree with no change on it, kept so that it runs there once."""

    repository = models.ForeignKey(Repository, on_delete=models.CASCADE, related_name="baselines_of_checks")
    key = models.CharField(max_length=64, db_index=True, help_text="A hash of the tree and how it was run.")
    passed = models.BooleanField()
    outcomes = models.JSONField(null=True, help_text="By test. Null without a readable report.")
    flaky = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.key


class Walkthrough(NamedSetting):
    """A BrowserPlan that is run through the app before and after every proposed change."""

    repository = models.ForeignKey(Repository, on_delete=models.CASCADE, related_name="walkthroughs")
    name = models.CharField(max_length=100, validators=[_NAME])
    plan = models.JSONField(validators=[validate_plan], help_text="A BrowserPlan's payload: hosts and steps.")
    required = models.BooleanField(
        default=False, help_text="Approval waits for it, and is blocked if the app is broken or was not seen."
    )
    by_reviewer = models.BooleanField(
        default=False, editable=False, help_text="A reviewer added it, and no admin has saved it since."
    )

    BY_AN_ADMIN = Q(by_reviewer=False)

    class Meta:
        ordering = ["pk"]
        constraints = _named_once("walkthrough")

    def __str__(self) -> str:
        return self.name


#: A key of `Run.params`, which marks the run of a recheck.
RECHECK = "recheck"


class Trial(models.Model):
    """One result of any kind of evidence. A later run adds a row, and this one stops being current."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        PASSED = "passed"
        FAILED = "failed"

    ACTIVE = (Status.QUEUED, Status.RUNNING)
    #: Whether it follows the first verdict. The proof's status and headline then do not wait for it.
    is_advisory = False
    #: The status of the recheck that is to replace it. Only `Evidence.shown` reads it.
    recheck_status: str | None = None

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="+")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64)
    tree = models.CharField(
        max_length=64, blank=True, help_text="The repository that the change was tried on."
    )
    current = models.BooleanField(default=True)
    status = models.CharField(max_length=16, choices=Status.choices, default=Status.QUEUED)
    output = models.TextField(blank=True)
    error_code = models.CharField(max_length=50, blank=True)
    sandboxed = models.BooleanField(default=True)
    required = models.BooleanField(default=False)
    overridden_by = models.ForeignKey(User, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    override_reason = models.TextField(blank=True)
    run = models.ForeignKey(Run, null=True, blank=True, on_delete=models.SET_NULL, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.name}: {self.status}"

    @classmethod
    def queued(cls, artifact: Artifact, name: str, **fields: Any) -> Self:
        """Return an unsaved result for the change's current revision."""
        return cls(artifact=artifact, digest=artifact.digest, name=name, **fields)

    @property
    def identity(self) -> object:
        """A stored result counts for a planned one only if the two agree in this."""
        return self.name

    @property
    def label(self) -> str:
        """Its name in lists that mix the kinds of evidence."""
        return self.name

    @property
    def is_active(self) -> bool:
        """Whether its outcome is still to come."""
        return self.status in self.ACTIVE

    @property
    def is_complete(self) -> bool:
        """Whether its outcome and all its details are in."""
        return not self.is_active

    @property
    def is_needed(self) -> bool:
        """Whether it is the latest result, or a recheck, of the current revision of a change under review."""
        change, is_wanted = self.artifact, self.current or self.is_recheck
        return is_wanted and self.digest in change.tried_digests() and change.status in REVIEWABLE

    @property
    def is_recheck(self) -> bool:
        """Whether it tries a newer merge in the background. It becomes current when it has a verdict."""
        return not self.current and self.run is not None and RECHECK in self.run.params

    @property
    def recheck_note(self) -> str:
        """A sentence that says that its branch has moved since it ran. Empty if no recheck is owed."""
        if not self.recheck_status:
            return ""
        now = "is being run again" if self.recheck_status in self.ACTIVE else "could not be run again"
        return f"This result is from before the branch moved, and {now}."

    @property
    def has_verdict(self) -> bool:
        """Whether it ran, and passed or failed."""
        return not (self.is_active or self.why_not_run)

    def has_tried(self, tree: str) -> bool:
        """Return whether its verdict is about this tree."""
        return self.tree == tree

    def fails_only_as(self, earlier: Self) -> bool:
        """Return whether its failure shows nothing that the earlier one did not."""
        return True

    @property
    def why_not_run(self) -> str:
        """Why it ended with no result, as the end of a sentence. Empty if it ran, or is still to run."""
        if self.status != self.Status.FAILED or self.error_code in ("", CHECK_FAILED):
            return ""
        return not_run_reason(self.error_code)

    @property
    def outcome(self) -> str:
        """Its status, with "overridden" and "not_run" told apart from "failed". Neither is a pass."""
        if self.overridden_by_id:
            return "overridden"
        return "not_run" if self.why_not_run else str(self.status)

    @property
    def blocks(self) -> bool:
        """Whether it stands in the way of approval."""
        return self.required and self.status == self.Status.FAILED and self.overridden_by_id is None

    @property
    def caution(self) -> str:
        """Why a pass is not a clean one, as the end of a sentence. Empty if it is."""
        return ""

    @property
    def notes(self) -> list[str]:
        """The lines that the terminal prints beside its outcome. With none, a failure prints its output."""
        return []

    @property
    def alerts_agent(self) -> bool:
        """Whether it ends an agent's wait even if the gate does not read it."""
        return False

    def summary(self) -> CheckSummary:
        """Return what the gate needs to know of it."""
        return CheckSummary(
            self.label,
            str(self.status),
            self.output or (self.run.waiting_reason if self.status == "queued" and self.run else ""),
            self.required,
            error_code=self.error_code,
            overridden=self.overridden_by_id is not None,
            caution=self.caution if self.status == "passed" else "",
            outcome=self.outcome,
            recheck_note=self.recheck_note,
        )


class CheckResult(Trial):
    """What a check said about a change."""

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="check_results")
    command = models.TextField()
    seconds = models.FloatField(null=True, blank=True)
    fails_on_base = models.BooleanField(default=False)
    is_proving = models.BooleanField(default=False, help_text="The status is in, and `tests` is to come.")
    tests = models.JSONField(null=True, blank=True, help_text="A `reports.Tests`.")
    flaky = models.BooleanField(default=False, help_text="Some test failed, and passed on one retry.")
    uncovered = models.JSONField(null=True, blank=True, help_text="By path, added lines that no test ran.")
    covered = models.JSONField(null=True, blank=True, help_text="By measured path, added lines that ran.")
    unmeasured = models.JSONField(default=list, blank=True, help_text="Source that coverage leaves out.")
    problems = models.JSONField(default=list, blank=True, help_text="What is not known, and why.")
    outdated = models.JSONField(default=list, blank=True, help_text="Changed files that set-up did not see.")

    @property
    def identity(self) -> object:
        return self.name, self.command

    @property
    def failed_tests(self) -> set[str]:
        """The tests that its report names as failed."""
        return set(self.tests["failed"]) if self.tests else set()

    def fails_only_as(self, earlier: Self) -> bool:
        known, failed = earlier.failed_tests, self.failed_tests
        return not known or (bool(failed) and failed <= known)

    @property
    def is_complete(self) -> bool:
        return not (self.is_active or self.is_proving)

    def summary(self) -> CheckSummary:
        return replace(super().summary(), fails_on_base=self.fails_on_base, is_proving=self.is_proving)

    @property
    def ran_at_landing(self) -> bool:
        """Whether it is from an apply or the merge queue, and not from the proposal's own check."""
        return self.run is not None and self.run.kind != "check"

    @property
    def caution(self) -> str:
        if self.is_proving:
            return "is still comparing its tests with the base's"
        if self.tests and self.tests["lost"]:
            return f"no longer runs {counted(len(self.tests['lost']), 'test')}"
        if self.flaky:
            return "passed only on a retry"
        if self.outdated:
            return "ran with the set-up from before the change"
        return "has a report that is missing or incomplete" if self.problems else ""


class Comparison(Trial):
    """What a walkthrough showed before and after a change."""

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="comparisons")
    report = models.JSONField(default=dict, blank=True, help_text="A `schemas.Report`.")

    @cached_property
    def findings(self) -> Report:
        """The `report` field, parsed."""
        return Report.model_validate(self.report)

    @property
    def verdict(self) -> Verdict:
        """Whether the pages differ, as far as they were seen."""
        return self.findings.verdict

    @property
    def label(self) -> str:
        return f"Walkthrough {self.name}"

    @property
    def caution(self) -> str:
        return {"same": "", "different": "shows differences"}.get(self.verdict, "did not see everything")

    @property
    def notes(self) -> list[str]:
        return [self.output, *(change for step in self.findings.steps for change in step.changes)]

    @property
    def alerts_agent(self) -> bool:
        report = self.findings
        return self.blocks or report.broken or bool(report.new_console_errors or report.new_failed_requests)

    def has_tried(self, tree: str) -> bool:
        landing = self.findings.landing
        return self.tree == tree or (landing is not None and landing.tree == tree)

    def image_path(self, name: str) -> str:
        """Where one of its screenshots is in the default storage."""
        return f"comparisons/{self.pk}/{name}"


class FileTrial(Trial):
    """What a proposed project file alters, or what came of running it."""

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="file_trials")
    alterations = models.JSONField(default=list, blank=True, help_text="Each is a `schemas.Alteration`.")
    tried = models.JSONField(default=list, blank=True, help_text="Each is a `schemas.Tried`.")

    @property
    def notes(self) -> list[str]:
        tried = [f"{each['name']}: {each['summary']}" for each in self.tried]
        return [self.output, *(each["summary"] for each in self.alterations), *tried]


class Planting(Trial):
    """The faults that were planted in a change. Its status is `passed` if they were, whatever they showed."""

    is_advisory = True

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="plantings")
    mutants = models.JSONField(default=dict, blank=True, help_text="A `Mutants` for each check, by name.")

    @property
    def by_check(self) -> dict[str, Mutants]:
        """The `mutants` field, parsed."""
        return {name: Mutants.model_validate(each) for name, each in self.mutants.items()}

    @property
    def caught(self) -> int:
        """How many faults a test noticed."""
        return sum(each.caught for each in self.by_check.values())

    @property
    def survivors(self) -> list[Survivor]:
        """The faults that no test noticed."""
        return [fault for each in self.by_check.values() for fault in each.survived]

    @property
    def not_tried(self) -> int:
        """How many faults have no result."""
        return sum(each.not_tried for each in self.by_check.values())

    @property
    def outcome(self) -> str:
        """For one that ran: "unnoticed", "incomplete", "caught" or "nothing_to_plant"."""
        if self.status != self.Status.PASSED:
            return super().outcome
        if self.survivors or self.not_tried:
            return "unnoticed" if self.survivors else "incomplete"
        return "caught" if self.caught else "nothing_to_plant"

    @property
    def notes(self) -> list[str]:
        return [self.output, *(f"{each.path}:{each.line}: {each.sentence}" for each in self.survivors)]


class OldTestRun(Trial):
    """What the base's tests said on the new code. It is `passed` if they ran, whatever they said."""

    is_advisory = True

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="old_test_runs")
    rewritten = models.JSONField(
        default=list, blank=True, help_text="They failed, and the change edits them."
    )
    details = models.JSONField(default=list, blank=True, help_text="Each is a `Rewrite`.")

    @property
    def label(self) -> str:
        return f"Old tests of {self.name}"

    def has_tried(self, tree: str) -> bool:
        """A move of the branch does not run them again."""
        return True

    @property
    def unknown(self) -> str:
        """Why there may be more rewritten tests than it lists, as a sentence. Empty if it saw them all."""
        if self.why_not_run:
            return f"They did not run: {self.why_not_run}."
        return self.output.partition("\n")[0].strip()

    @property
    def outcome(self) -> str:
        """For one that ran: "rewritten", "incomplete" or "none_rewritten"."""
        if self.status != self.Status.PASSED:
            return super().outcome
        return "rewritten" if self.rewritten else "incomplete" if self.unknown else "none_rewritten"

    @property
    def count_label(self) -> str:
        """Such as "2 tests rewritten"."""
        return f"{counted(len(self.rewritten), 'test')} rewritten"

    @property
    def without_details(self) -> list[str]:
        """The rewritten tests of which only the names are stored."""
        return list(self.rewritten[len(self.details) :])

    @property
    def sentence(self) -> str:
        """What it shows, for a person or an agent."""
        if self.is_active:
            return "The tests that the change edits are being run as they were written."
        if self.rewritten:
            count = counted(len(self.rewritten), "test")
            return f"The change edits {count} that would fail without the edit. A person must approve it."
        if self.unknown:
            return "It is not known whether the tests that the change edits still pass as they were written."
        return "No test that the change edits fails as it was written."

    @property
    def notes(self) -> list[str]:
        lines = [self.sentence, *filter(None, [self.unknown])]
        for each in self.details:
            lines += [each["test"], *(f"  {line}" for line in rewrite_text(each, 1).split("\n"))]
        return lines


class Examination(models.Model):
    """When a revision that is too large to examine within its request was handed to a worker."""

    revision = models.OneToOneField(Revision, on_delete=models.CASCADE, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Examination of {self.revision}"


class Consent(models.Model):
    """A reviewer's permission for one revision's code to run with less protection than usual."""

    class Kind(models.TextChoices):
        UNSANDBOXED = "unsandboxed", "run without a sandbox"
        SETUP = "setup", "run its own set-up, with the network"

    artifact = models.ForeignKey(Artifact, on_delete=models.PROTECT, related_name="consents")
    digest = models.CharField(max_length=64)
    kind = models.CharField(max_length=16, choices=Kind.choices)
    user = models.ForeignKey(User, on_delete=models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.user} let it {self.get_kind_display()}"
