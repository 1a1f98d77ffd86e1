"""Whose key pays for a build, and the agent that runs with that key and has its cost charged."""

from collections.abc import Callable
from dataclasses import replace

from executor.agents import Agent as Runner, ConfinedAgent, SetupError
from ricefactor.accounts.models import User
from ricefactor.builds.agents import find_agent, own_key_url, profile_for, profile_of
from ricefactor.builds.models import Agent, Build, OwnKey
from ricefactor.builds.own_keys import keys_of
from ricefactor.lib.errors import Refusal
from ricefactor.spending.charging import Meter
from ricefactor.spending.models import Charge

_WHERE = "on the Agent keys page"


def choose_key(build: Build, actor: User | None) -> None:
    """Set `uses_own_key` for the build's next run, or refuse if it has no key that it may use.

    Only a person's own action changes who pays. A build that something wakes keeps its key, or fails.
    """
    if actor is None and build.run_id:
        return
    has_key = build.may_use_own_key and _usable_key(build) is not None
    build.uses_own_key = has_key and (build.uses_own_key or actor == build.author)
    require_key(build)


def require_key(build: Build) -> OwnKey | None:
    """Return the own key that pays for the build, or None for the team's. Refuse if that cannot be used."""
    agent = Agent.objects.filter(name=build.agent_name).first()
    if agent is None:  # It is a command, or it has been removed, which its run will say.
        return None
    if not build.uses_own_key:
        if agent.own_keys_only:
            advice = f"{build.author} can add their own {_WHERE}."
            if not build.may_use_own_key:
                advice = "A person's own key pays only for what they ask for directly. Pick another agent."
            raise Refusal("NO_KEY", f"The agent {agent} has no team key. {advice}")
        return None
    if (key := _usable_key(build)) is None:
        advice = "" if agent.own_keys_only else " Resuming it goes on with the team's key."
        raise Refusal("NO_KEY", f"It ran on the own key of {build.author}, which it no longer has.{advice}")
    if key.model_url != own_key_url(agent):
        raise Refusal(
            "KEY_FOR_ANOTHER_ADDRESS",
            f"The key of {build.author} was saved for {key.model_url}, and {agent} now calls "
            f"{own_key_url(agent) or 'no model'}. Nothing was sent. Replace or remove it {_WHERE}.",
        )
    return key


def key_holder(build: Build) -> User | None:
    """Return the person whose own key would pay if the build went on."""
    return build.author if build.uses_own_key and _usable_key(build) else None


def require_may_write(build: Build, actor: User) -> None:
    """A task's agent hears every person's comment on the task, so each one is work on the task's key."""
    if build.task and actor.can_review:
        require_may_spend(actor, build, "write to its agent")


def require_may_spend(actor: User, build: Build, doing: str) -> None:
    """Refuse to let a person give an agent work on another's key. `doing` completes "only they can …"."""
    if key_holder(build) not in (None, actor):
        raise Refusal(
            "ANOTHERS_KEY",
            f"This runs on the own key of {build.author}, so only they can {doing}. You can stop it, "
            "or review what it proposes.",
        )


def _usable_key(build: Build) -> OwnKey | None:
    """Return the author's key for the build's agent, as long as the author could still ask for the build."""
    key = keys_of(build.author).filter(agent_name=build.agent_name).select_related("person").first()
    may_ask = key and key.person.may_use_tokens and key.person.can_review
    return key if key and may_ask and build.repo.is_visible_to(key.person) else None


def finder_for(build: Build) -> Callable[[], Runner]:
    """Return a function that gives the build's agent. A build that has nothing to do needs none."""

    def find() -> Runner:
        try:
            if key := require_key(build):
                profile = profile_of(find_agent(build.agent_name), key)
            else:
                profile = profile_for(build.agent_name, build.agent_command, is_task=bool(build.task))
        except Refusal as refusal:
            raise SetupError(str(refusal)) from None
        purpose = Charge.Purpose.TASK if build.task else Charge.Purpose.BUILD
        name, model = profile.name or build.written_by, profile.model_name or build.model_name
        meter = Meter(build, build.author, purpose, name, model, is_own_key=key is not None)
        return ConfinedAgent.of(replace(profile, hosts=[*profile.hosts, *build.allowed_hosts], charge=meter))

    return find


def who_pays(build: Build) -> str:
    """Say whose key the build's run uses, or return "" if no own key has ever paid for it."""
    if build.uses_own_key:
        return f"This runs on the own key of {build.author}."
    if build.charges.filter(is_own_key=True).exists():
        return f"This now runs on the team's key, as the own key of {build.author} is gone."
    return ""
