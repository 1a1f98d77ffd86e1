"""An admin's changes to how a repository's proposals are tried. Open proposals follow at once."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import transaction
from django.forms import model_to_dict

from executor.code import ExecutorError, load_document
from executor.text import storable, storable_json
from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.audit.actions import record
from ricefactor.checks import scheduling
from ricefactor.checks.models import Check, CheckResult, Comparison, Environment, Walkthrough
from ricefactor.checks.passwords import sealed
from ricefactor.lib.errors import Invalid, NotFound, Refusal
from ricefactor.messaging import wakeups
from ricefactor.repos.models import Repository

Row = TypeVar("Row", Check, Walkthrough, Environment)


def _update(row: Row, values: dict[str, Any]) -> set[str]:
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


def at_stake(repository: Repository) -> dict[str, int]:
    """What trying the open proposals again would undo, for an admin to know before saving."""
    waiting = Artifact.objects.filter(repository=repository, status__in=REVIEWABLE, type__in=CHANGE_TYPES)
    overridden = {"artifact__in": waiting, "current": True, "overridden_by__isnull": False}
    return {
        "waiting": waiting.count(),
        "approved": waiting.filter(status=Status.APPROVED).count(),
        "overrides": sum(model.objects.filter(**overridden).count() for model in (CheckResult, Comparison)),
    }


def _follow(actor: User, action: str, summary: str, row: Row, adjust: Callable[[Artifact], object]) -> None:
    """Audit the row as it now stands, and bring each open proposal in line with it."""
    waiting = Artifact.objects.filter(repository=row.repository, status__in=REVIEWABLE, type__in=CHANGE_TYPES)
    artifacts = list(waiting.order_by("-created_at").select_for_update(no_key=True))
    record(
        action,
        actor,
        summary,
        subject=row.repository,
        settings=model_to_dict(row, exclude=["id", "repository"]),
    )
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
    check = repository.checks.filter(name=name).first() or Check(repository=repository, name=name)
    changed = _update(check, values)

    def adjust(artifact: Artifact) -> None:
        if changed - {"required"}:
            scheduling.queue_checks(actor, artifact, [check])
        artifact.check_results.filter(name=name, current=True).update(required=check.required)

    if changed:
        _follow(actor, "check.saved", f"Saved the check {check} of {repository}", check, adjust)
    return check


@transaction.atomic
def remove_check(actor: User, repository: Repository, name: str) -> Check:
    """Stop running a check. What it said about decided proposals is kept."""
    actor.require_admin("change a repository's checks")
    if (check := repository.checks.filter(name=storable(name)).first()) is None:
        raise NotFound(f"{repository} has no check named {storable(name, 100)}.")
    check.delete()
    summary = f"Removed the check {check} of {repository}"
    _follow(
        actor,
        "check.removed",
        summary,
        check,
        lambda one: scheduling.retire(one.check_results.filter(name=name)),
    )
    return check


@transaction.atomic
def save_environment(actor: User, repository: Repository, **values: Any) -> Environment:
    """Change how the repository's code is set up, served and confined."""
    actor.require_admin("change how a repository's code is run")
    environment = Environment.of(repository)
    before = model_to_dict(environment, exclude=["id"])
    changed = {name for name in _update(environment, values) if getattr(environment, name) != before[name]}

    def adjust(artifact: Artifact) -> None:
        if changed != {"serve_command"}:
            scheduling.queue_checks(actor, artifact, repository.checks.all())
        scheduling.queue_comparisons(actor, artifact, repository.walkthroughs.all())

    if changed:
        _follow(actor, "environment.saved", f"Changed how {repository} is run", environment, adjust)
    return environment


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
    walk = repository.walkthroughs.filter(name=name).first() or Walkthrough(repository=repository, name=name)
    payload = sealed(plan.get("payload", plan) if isinstance(plan, dict) else plan, earlier=walk.plan)
    if _update(walk, {"plan": payload, "required": walk.required if required is None else required}):
        summary = f"Saved the walkthrough {walk} of {repository}"
        _follow(
            actor,
            "walkthrough.saved",
            summary,
            walk,
            lambda one: scheduling.queue_comparisons(actor, one, [walk]),
        )
    return walk


@transaction.atomic
def remove_walkthrough(actor: User, repository: Repository, name: str) -> Walkthrough:
    """Stop running a walkthrough."""
    actor.require_admin("change a repository's walkthroughs")
    if (walk := repository.walkthroughs.filter(name=storable(name)).first()) is None:
        raise NotFound(f"{repository} has no walkthrough named {storable(name, 100)}.")
    walk.delete()
    summary = f"Removed the walkthrough {walk} of {repository}"
    _follow(
        actor,
        "walkthrough.removed",
        summary,
        walk,
        lambda one: scheduling.retire(one.comparisons.filter(name=name)),
    )
    return walk
