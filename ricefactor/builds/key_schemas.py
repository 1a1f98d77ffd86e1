"""People's own keys as their page, the API and the command line show them. None of these holds a key."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr

from executor.agents import PRESETS
from ricefactor.accounts.models import User
from ricefactor.builds import own_keys
from ricefactor.builds.agents import own_key_url
from ricefactor.builds.models import Agent, OwnKey


class AgentKeyIn(BaseModel):
    model_config = ConfigDict(extra="forbid")

    agent: str
    key: SecretStr
    sign_in: bool = Field(False, description="The key is a subscription's token.")
    model_url: str | None = Field(None, description="If given, the agent has to call this address.")


class AgentKeyOut(BaseModel):
    """One agent, and the key that a person has for it."""

    agent: str
    model_url: str = Field(
        description="Where a key that is saved now is sent. Empty if the agent takes none."
    )
    team_key: bool = Field(description="Whether the agent also works without a key of your own.")
    takes_sign_in: bool
    own: Literal["key", "sign-in"] | None = Field(description="What you have saved, if anything.")
    saved_at: datetime | None
    problem: str = Field(description="Why what you saved cannot be used.")

    @classmethod
    def all_of(cls, actor: User, person: User) -> list[Self]:
        """Return each agent that takes a key, and each other that the person has saved one for."""
        own_keys.require_may_manage(actor, person)
        agents = {
            each.name: each for each in Agent.objects.filter(only_challenges=False) if own_key_url(each)
        }
        keys = {each.agent_name: each for each in own_keys.keys_of(person)}
        return [cls._of(name, agents.get(name), keys.get(name)) for name in sorted({*agents, *keys})]

    @classmethod
    def _of(cls, name: str, agent: Agent | None, key: OwnKey | None) -> Self:
        url, preset = (own_key_url(agent), PRESETS.get(agent.preset)) if agent else ("", None)
        problem = ""
        if key and not url:
            problem = "This agent has been removed, or no longer takes a key."
        elif key and key.model_url != url:
            problem = (
                f"It was saved for {key.model_url}, which the agent no longer calls. Replace or remove it."
            )
        return cls(
            agent=name,
            model_url=url,
            team_key=agent is not None and not agent.own_keys_only,
            takes_sign_in=bool(preset and preset.token_variable),
            own=None if key is None else "sign-in" if key.is_sign_in else "key",
            saved_at=key.saved_at if key else None,
            problem=problem,
        )


class AgentKeysOut(BaseModel):
    items: list[AgentKeyOut]
