"""Single sign-on: setting the provider up, and deciding whose account a verified identity opens."""

import re
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.forms import model_to_dict

from executor.text import lines_of, storable
from ricefactor.accounts.actions import add_user
from ricefactor.accounts.models import Role, User
from ricefactor.audit.actions import record
from ricefactor.lib.db import take_turns
from ricefactor.lib.errors import Forbidden, Invalid, Refusal
from ricefactor.lib.sealing import seal, unseal
from ricefactor.people.models import Identity, Provider

_TIMEOUT_SECONDS = 15


def active_provider() -> Provider | None:
    """The provider, if single sign-on is on."""
    return Provider.objects.filter(is_active=True).first()


def client_for(provider: Provider) -> Any:
    """Authlib's client, which checks the state, the nonce, the signature, the issuer and the audience."""
    from authlib.integrations.django_client import OAuth  # Slow to load, and only signing in needs it.

    return OAuth().register(
        "provider",
        client_id=provider.client_id,
        client_secret=unseal(provider.sealed_secret),
        server_metadata_url=f"{provider.issuer}/.well-known/openid-configuration",
        client_kwargs={
            "scope": provider.scopes,
            "code_challenge_method": "S256",
            "default_timeout": _TIMEOUT_SECONDS,
        },
    )


def check_provider(provider: Provider) -> None:
    """Refuse an issuer that does not describe itself as one."""
    try:
        stated = str(client_for(provider).load_server_metadata()["issuer"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Invalid(
            "INVALID_PROVIDER", f"{provider.issuer} does not answer as an OpenID Connect issuer: {error}"
        ) from None
    if stated.rstrip("/") != provider.issuer:
        raise Invalid(
            "INVALID_PROVIDER", f"That provider calls its issuer {storable(stated, 200)}. Enter that."
        )


def save_provider(actor: User, provider: Provider, secret: str) -> None:
    """Set single sign-on up.

    An empty `secret` keeps the stored one, unless that would go to another issuer.
    """
    actor.require_admin("set up single sign-on")
    provider.issuer = provider.issuer.removesuffix("/.well-known/openid-configuration").rstrip("/")
    provider.scopes = " ".join(dict.fromkeys(["openid", *provider.scopes.replace(",", " ").split()]))
    if secret:
        provider.sealed_secret = seal(secret)
    elif not Provider.objects.filter(issuer=provider.issuer).exists():
        raise Invalid("INVALID_PROVIDER", "Enter the client secret.")
    for rule in lines_of(f"{provider.reviewers}\n{provider.admins}"):
        if not re.fullmatch(r"\*|group:.+|[^\s@,;*]*@[^\s@,;*]+", rule):
            raise Invalid("INVALID_PROVIDER", f"“{rule}” is not an address, @domain, group:NAME or *.")
    if provider.is_active:
        check_provider(provider)
    with transaction.atomic():
        provider.pk = 1
        provider.save()
        settings = model_to_dict(provider, exclude=["id"])
        record("sign_on.saved", actor, f"Saved single sign-on with {provider}", settings=settings)


@transaction.atomic
def account_for(provider: Provider, claims: Mapping[str, Any]) -> User:
    """The account of a verified identity. One that is new here joins, if the rules let it."""
    take_turns("users")
    identity, role = _identity(provider, claims), _role_for(provider, claims)
    if role is None and (identity is None or identity.joined):
        raise Forbidden(f"Your {provider} account is not among those that may use Rice Factor. Ask an admin.")
    if identity and not identity.user.is_active:
        raise Forbidden("Your account has been deactivated.")
    if identity:
        return identity.user
    address = _verified_address(claims)
    wanted = str(claims.get("preferred_username") or address or claims["sub"])
    advice = f"If it is yours, sign in to it first, and connect {provider} on your account page."
    if address and User.objects.filter(email__iexact=address).exists():
        raise Refusal("USER_EXISTS", f"An account here already has the address {address}. {advice}")
    try:
        name = re.sub(r"[^\w.@+-]+", "-", wanted)[:150]
        user = add_user(None, name, str(role), all_repositories=provider.all_repositories, email=address)
    except Invalid:
        raise
    except Refusal:
        raise Refusal("USER_EXISTS", f"An account here is already named {name}. {advice}") from None
    _link(user, provider, claims, joined=True)
    return user


@transaction.atomic
def connect(user: User, provider: Provider, claims: Mapping[str, Any]) -> None:
    """Let a person who is signed in use this identity from now on."""
    take_turns("users")
    if (identity := _identity(provider, claims)) is None:
        _link(user, provider, claims, joined=False)
    elif identity.user != user:
        raise Refusal("IDENTITY_TAKEN", f"That {provider} account already opens another account here.")


def _identity(provider: Provider, claims: Mapping[str, Any]) -> Identity | None:
    return Identity.objects.filter(issuer=provider.issuer, subject=storable(str(claims["sub"]))).first()


def _link(user: User, provider: Provider, claims: Mapping[str, Any], *, joined: bool) -> None:
    user.identities.create(issuer=provider.issuer, subject=storable(str(claims["sub"])), joined=joined)
    record("identity.linked", user, f"{user} signs in with {provider}", subject=user, issuer=provider.issuer)


def _verified_address(claims: Mapping[str, Any]) -> str:
    return (
        storable(str(claims.get("email") or "")).lower()
        if claims.get("email_verified") in (True, "true")
        else ""
    )


def _role_for(provider: Provider, claims: Mapping[str, Any]) -> Role | None:
    address, groups = _verified_address(claims), claims.get("groups")
    names = {"*", *(f"group:{group}".lower() for group in (groups if isinstance(groups, list) else ()))}
    names |= {address, f"@{address.rpartition('@')[2]}"} if "@" in address else set()
    rules = {Role.ADMIN: provider.admins, Role.REVIEWER: provider.reviewers}
    return next((role for role, text in rules.items() if not names.isdisjoint(lines_of(text.lower()))), None)
