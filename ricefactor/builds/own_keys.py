"""Keeping a person's own key or sign-in for an agent. `paying.py` says which builds it pays for."""

from django.db import transaction
from django.db.models import QuerySet

from executor.agents import PRESETS
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.audit.actions import record
from ricefactor.builds.agents import find_agent, own_key_url
from ricefactor.builds.models import Build, OwnKey
from ricefactor.lib.db import advisory_lock
from ricefactor.lib.errors import Forbidden, Invalid, NotFound, Refusal
from ricefactor.lib.sealing import seal
from ricefactor.runs.actions import stop_run
from ricefactor.runs.models import Run

#: The most characters of a key.
LONGEST_KEY = 4000
#: How the tokens from `claude setup-token` begin.
_SUBSCRIPTION_PREFIX = "sk-ant-oat"


def keys_of(person: User) -> QuerySet[OwnKey]:
    """Return the person's own keys."""
    return OwnKey.objects.filter(person=person)


def require_may_manage(actor: User, person: User) -> None:
    """Refuse unless the actor may see and change which keys the person has."""
    actor.require_reviewer("keep a key of their own")
    if actor.is_confined:
        raise Forbidden("A token that reaches only some repositories cannot manage your keys.")
    if actor != person:
        actor.require_admin("manage another person's keys")


@transaction.atomic
def save_key(
    actor: User, person: User, name: str, key: str, *, is_sign_in: bool = False, model_url: str | None = None
) -> OwnKey:
    """Store a person's key for an agent, in place of an earlier one. `model_url` is the address they saw."""
    require_may_manage(actor, person)
    person.require_own("keep a key")
    if not (person.can_review and person.is_active):
        raise Invalid(
            "INVALID_REQUEST", f"user: only an active reviewer or admin keeps keys; {person} is none."
        )
    agent, key = find_agent(name), key.strip()
    url, preset = own_key_url(agent), PRESETS.get(agent.preset)
    if not url or agent.only_challenges:
        why = "only challenges" if url else "does not call its model through the gateway"
        raise Invalid("INVALID_REQUEST", f"agent: {agent} {why}, so it would never use your key.")
    if model_url not in (None, url):
        raise Refusal("STALE", f"{agent} now calls {url}. Enter your key again if it is for that address.")
    if not (0 < len(key) <= LONGEST_KEY and key.isascii() and key.isprintable()) or " " in key:
        raise Invalid(
            "INVALID_REQUEST", f"key: give only the key, as one word of at most {LONGEST_KEY:,} characters."
        )
    is_sign_in = is_sign_in or key.startswith(_SUBSCRIPTION_PREFIX)
    if is_sign_in and not (preset and preset.token_variable):
        raise Invalid("INVALID_REQUEST", f"key: {agent} cannot use a subscription's token. Give an API key.")
    advisory_lock("own keys")
    values = {"sealed_key": seal(key), "is_sign_in": is_sign_in, "model_url": url}
    saved, _ = OwnKey.objects.update_or_create(person=person, agent_name=agent.name, defaults=values)
    record("own_key.saved", actor, f"Saved {saved}", subject=person, agent=agent.name, model_url=url)
    return saved


@transaction.atomic
def remove_key(actor: User, person: User, name: str) -> None:
    """Forget a person's key for an agent."""
    require_may_manage(actor, person)
    if (key := keys_of(person).filter(agent_name=storable(name)).first()) is None:
        raise NotFound(f"{person} has no key for an agent {storable(name, 50)}.")
    forget(actor, key)


@transaction.atomic
def forget(actor: User | None, key: OwnKey) -> None:
    """Delete a key, and stop the builds that it pays for, since a worker holds it in memory."""
    record("own_key.removed", actor, f"Removed {key}", subject=key.person, agent=key.agent_name)
    paid = Build.objects.filter(author=key.person, agent_name=key.agent_name, uses_own_key=True)
    key.delete()
    for build in paid.filter(run__status__in=Run.ACTIVE, run__cancel_requested=False).select_related("run"):
        assert build.run is not None
        stop_run(actor, build.run, f"{key} was removed")
