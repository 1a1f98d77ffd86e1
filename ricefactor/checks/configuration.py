"""Changing a repository's checks, walkthroughs and environment. Open changes are run again at once."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.forms import model_to_dict

from executor.checks import PROJECT_FILE
from executor.code import ExecutorError, load_document
from executor.text import storable, storable_json
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.audit.actions import record
from ricefactor.checks.evidence import Evidence, kind_for, kinds
from ricefactor.checks.models import Check, CheckResult, Comparison, Environment, Planting, Walkthrough
from ricefactor.checks.passwords import sealed
from ricefactor.lib.errors import Invalid, NotFound, Refusal
from ricefactor.messaging import wakeups
from ricefactor.repos.models import Repository

Row = TypeVar("Row", Check, Walkthrough, Environment)


def update_row(row: Row, values: dict[str, Any]) -> set[str]:
    """Validate and save. Returns the fields that changed; for a new row, all that were given."""
    values = {name: storable_json(value) for name, value in values.items()}
    values |= {
        name: text.replace("\r\n", "\n").strip() for name, text in values.items() if isinstance(text, str)
    }
    changed = {name for name, value in values.items() if row.pk is None or getattr(row, name) != value}
    for name, value in values.items():
        setattr(row, name, value)
    try:
        row.full_clean()
    except ValidationError as error:
        raise Invalid.from_fields("INVALID_REQUEST", error.message_dict) from None
    row.save()
    return changed


def open_changes(repository: Repository) -> QuerySet[Artifact]:
    """Return the repository's changes that are under review or approved."""
    return Artifact.objects.filter(repository=repository, status__in=REVIEWABLE, type__in=CHANGE_TYPES)


def at_stake(repository: Repository) -> dict[str, int]:
    """Count what running the open changes again would undo, so that an admin knows before saving."""
    waiting = open_changes(repository)
    return {
        "waiting": waiting.count(),
        "approved": waiting.filter(status=Status.APPROVED).count(),
        "overrides": sum(
            kind.current(artifact__in=waiting).exclude(overridden_by=None).count() for kind in kinds()
        ),
    }


def _follow(actor: User, action: str, summary: str, row: Row, adjust: Callable[[Artifact], object]) -> None:
    """Audit the row as it now stands, and bring each open proposal in line with it."""
    artifacts = list(open_changes(row.repository).order_by("-created_at").select_for_update(no_key=True))
    settings = model_to_dict(row, exclude=["id", "repository"])
    record(action, actor, summary, subject=row.repository, settings=settings)
    for artifact in artifacts:
        adjust(artifact)
        if not artifact.has_started():
            gate.reconsider(artifact)
        wakeups.announce(artifact.pk)
    wakeups.announce(wakeups.CHANGES)


@transaction.atomic
def save_check(actor: User, repository: Repository, name: str, **values: Any) -> Check:
    """Add a check, or change the one of that name."""
    actor.require_admin("change a repository's checks")
    name = storable(name).strip()
    check = repository.checks.filter(file=None, name=name).first() or Check(repository=repository, name=name)
    was_hidden = check.detected and repository.checks.exclude(file=None).exists()
    check.detected = False
    changed = update_row(check, values) | ({"detected"} if was_hidden else set())

    def adjust(artifact: Artifact) -> None:
        if changed - {"required", "fault_budget"}:
            kind_for(CheckResult).queue(actor, artifact, name)
        elif "fault_budget" in changed:
            kind_for(Planting).queue(actor, artifact)
        artifact.check_results.filter(name=name, current=True).update(required=check.required)

    if changed:
        _follow(actor, "check.saved", f"Saved the check {check} of {repository}", check, adjust)
    return check


def remove_check(actor: User, repository: Repository, name: str) -> None:
    """Stop running a check."""
    _remove(actor, repository, kind_for(CheckResult), repository.checks.all(), name)


def remove_walkthrough(actor: User, repository: Repository, name: str) -> None:
    """Stop running a walkthrough."""
    _remove(actor, repository, kind_for(Comparison), repository.walkthroughs.all(), name)


@transaction.atomic
def _remove(actor: User, repository: Repository, kind: Evidence[Any], rows: QuerySet[Any], name: str) -> None:
    """Delete the named row, and retire its results on open changes. Decided changes keep theirs."""
    actor.require_admin(f"change a repository's {kind.noun}s")
    in_files = rows.filter(name=storable(name)).exclude(file=None).exists()
    if (row := rows.filter(file=None, name=storable(name)).first()) is None:
        if in_files:
            raise Refusal("IN_PROJECT_FILE", f"The {kind.noun} {name} is in {PROJECT_FILE}. Remove it there.")
        raise NotFound(f"{repository} has no {kind.noun} named {storable(name, 100)}.")
    row.delete()
    summary = f"Removed the {kind.noun} {row} of {repository}"

    def adjust(artifact: Artifact) -> None:
        kind.retire(artifact, row.name)
        kind.queue(actor, artifact, row.name)  # The project file may have one of this name.

    _follow(actor, f"{kind.noun}.removed", summary, row, adjust)


@transaction.atomic
def save_environment(actor: User, repository: Repository, **values: Any) -> Environment:
    """Change how the repository's code is set up, served and confined."""
    actor.require_admin("change how a repository's code is run")
    environment = Environment.own(repository)
    before = model_to_dict(environment, exclude=["id"])
    edits = {name for name in Environment.PROJECT_FIELDS if values.get(name, before[name]) != before[name]}
    if environment.detected and edits:
        values = environment.given_way() | values  # Values that gave way do not come back.
        environment.detected = False
    changed = {name for name in update_row(environment, values) if getattr(environment, name) != before[name]}

    def adjust(artifact: Artifact) -> None:
        for kind in kinds():
            if kind.uses_serve_command or changed - {"serve_command", "serve_timeout"}:
                kind.queue(actor, artifact)

    if changed:
        _follow(actor, "environment.saved", f"Changed how {repository} is run", environment, adjust)
    return environment


def parse_pairs(words: Iterable[str]) -> dict[str, str]:
    """Return the mapping that was typed as NAME=value. A tool's range, as in python>=3.12, is kept whole."""
    pairs = {}
    for word in words:
        if not (found := re.fullmatch(r"\s*([^\s=<>]+)\s*(?:=|(?=[<>]))(.*)", word, re.DOTALL)):
            raise Invalid("INVALID_REQUEST", f"Write “{storable(word, 100)}” as NAME=value.")
        pairs[found[1]] = found[2].strip()
    return pairs


def read_plan(source: bytes, name: str) -> object:
    """The document in a JSON or YAML file."""
    try:
        return load_document(source, name)
    except ExecutorError as error:
        raise Invalid(error.code, str(error)) from None


@transaction.atomic
def save_walkthrough(
    actor: User, repository: Repository, name: str, plan: object, required: bool | None = None
) -> Walkthrough:
    """Add a walkthrough, or change the one of that name. `plan` is a BrowserPlan, or just its payload."""
    actor.require_admin("change a repository's walkthroughs")
    return _store_walkthrough(actor, repository, storable(name).strip(), plan, required)


@transaction.atomic
def add_walkthrough(actor: User, repository: Repository, name: str, plan: object) -> Walkthrough:
    """Any reviewer may add one, since it only informs. It replaces none."""
    actor.require_reviewer("add a walkthrough")
    if repository.walkthroughs.filter(name=(name := storable(name).strip())).exists():
        raise Refusal("NAME_TAKEN", f"{repository} has a walkthrough named {name}. Choose another name.")
    return _store_walkthrough(actor, repository, name, plan, required=False)


def _store_walkthrough(
    actor: User, repository: Repository, name: str, plan: object, required: bool | None
) -> Walkthrough:
    own = repository.walkthroughs.filter(file=None, name=name)
    walk = own.first() or Walkthrough(repository=repository, name=name)
    walk.detected = False
    payload = sealed(plan.get("payload", plan) if isinstance(plan, dict) else plan, earlier=walk.plan)
    required = walk.required if required is None else required
    if update_row(walk, {"plan": payload, "required": required, "by_reviewer": not actor.is_admin}):
        summary, kind = f"Saved the walkthrough {walk} of {repository}", kind_for(Comparison)
        _follow(actor, "walkthrough.saved", summary, walk, lambda artifact: kind.queue(actor, artifact, name))
    return walk
