"""API routes for linking forge accounts to users, and for a person's own keys for agents."""

from typing import Any

from ninja import Router

from ricefactor.accounts.actions import find_user
from ricefactor.builds import own_keys
from ricefactor.builds.key_schemas import AgentKeyIn, AgentKeyOut, AgentKeysOut
from ricefactor.forges import linking
from ricefactor.lib.schemas import Page
from ricefactor.people.schemas import ForgeAccountOut, LinkIn
from ricefactor.web.api import ApiRequest, Limit, paginate

router = Router(tags=["People"])


@router.get("/forge-accounts", response=Page[ForgeAccountOut])
def list_forge_accounts(request: ApiRequest, limit: Limit, cursor: str = "") -> dict[str, Any]:
    """The forge accounts that were seen, newest first. Admins only."""
    return paginate(linking.list_accounts(request.auth), ForgeAccountOut.of, cursor, limit, by="id")


@router.patch("/forge-accounts/{int:id}", response=ForgeAccountOut)
def link_forge_account(request: ApiRequest, id: int, body: LinkIn) -> ForgeAccountOut:
    """Say which user the account belongs to, so that one person counts once. Admins only."""
    account = linking.find_account(request.auth, id)
    user = None if body.user is None else find_user(body.user)
    return ForgeAccountOut.of(linking.link(request.auth, account, user, is_separate=body.separate))


@router.get("/account/keys", response=AgentKeysOut)
def list_agent_keys(request: ApiRequest) -> AgentKeysOut:
    """The agents that can use a key of your own, and whether you have saved one. Not for agents."""
    return AgentKeysOut(items=AgentKeyOut.all_of(request.auth, request.auth))


@router.post("/account/keys", response=AgentKeysOut)
def save_agent_key(request: ApiRequest, body: AgentKeyIn) -> AgentKeysOut:
    """Save your own key or sign-in for an agent, in place of an earlier one. It is never shown again."""
    user, key = request.auth, body.key.get_secret_value()
    own_keys.save_key(user, user, body.agent, key, is_sign_in=body.sign_in, model_url=body.model_url)
    return list_agent_keys(request)


@router.delete("/account/keys/{agent}", response=AgentKeysOut)
def remove_agent_key(request: ApiRequest, agent: str) -> AgentKeysOut:
    """Remove your key for an agent. The tasks that are using it stop."""
    own_keys.remove_key(request.auth, request.auth, agent)
    return list_agent_keys(request)
