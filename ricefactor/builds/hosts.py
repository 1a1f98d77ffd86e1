"""The hosts that a task's agent was stopped from reaching, and a person's permission to reach one."""

from django.db import transaction

from executor.browser import HostPattern
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.audit.actions import record, recording_refusals
from ricefactor.builds.actions import require_not_over
from ricefactor.builds.models import Build
from ricefactor.builds.tasking import tell
from ricefactor.lib.db import release_connection
from ricefactor.lib.errors import Invalid, Refusal
from ricefactor.messaging import wakeups

_MOST_HOSTS = 30


def record_refusal(build: Build, host: str) -> None:
    """List a host on the task's page, unless it is there already or the list is full."""
    if build.task and build.refused_hosts.filter(allowed_by=None).count() < _MOST_HOSTS:
        build.refused_hosts.get_or_create(host=host)
        wakeups.announce(wakeups.CHANGES)


def granted_hosts(build: Build) -> list[str]:
    """Return the hosts that people have allowed for this task."""
    hosts = list(build.refused_hosts.exclude(allowed_by=None).values_list("host", flat=True))
    release_connection()
    return hosts


def allow_host(actor: User, build: Build, host: str) -> None:
    """Let a task's agent reach a host that it was refused, and have it go on. A second time does nothing."""
    with recording_refusals("build.allow_host", actor, subject=build), transaction.atomic():
        actor.require_reviewer("allow a host")
        try:
            pattern = HostPattern.parse(storable(host, 300))
        except ValueError as error:
            raise Invalid("INVALID_REQUEST", f"host: {error}.") from None
        build.lock()
        build.refresh_from_db()
        require_not_over(build)
        if (refused := build.refused_hosts.filter(host=str(pattern)).first()) is None:
            known = ", ".join(each.host for each in build.refused_hosts.all()) or "none"
            raise Refusal(
                "HOST_NOT_REFUSED", f"The agent was not stopped from reaching {pattern} (refused: {known})."
            )
        if refused.allowed_by_id:
            return
        if refused.kind == "metadata":
            raise Refusal(
                "HOST_FORBIDDEN", f"{pattern} is where a cloud serves credentials, so nobody can allow it."
            )
        if refused.kind == "private":
            actor.require_admin("allow an address of this machine or of a private network")
        refused.allowed_by = actor
        refused.save(update_fields=["allowed_by"])
        summary = f"Let the agent of “{build}” reach {pattern}"
        record("build.host_allowed", actor, summary, subject=build, host=refused.host)
        tell(actor, build, f"I have allowed you to reach {pattern}. Try it again, and go on.", is_notice=True)
