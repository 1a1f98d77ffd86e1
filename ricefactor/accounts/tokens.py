"""Issuing, checking and revoking API tokens."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from executor.text import storable
from ricefactor.accounts.actions import ensure_user, update_user, username_for
from ricefactor.accounts.models import Token, User
from ricefactor.accounts.secrets import hash_secret, new_secret
from ricefactor.audit.actions import record
from ricefactor.lib.errors import Forbidden, Refusal

_LAST_USED_PRECISION = timedelta(minutes=1)


def visible_tokens(user: User) -> QuerySet[Token]:
    """Return every token for an admin, and only their own for anyone else."""
    tokens = Token.objects.select_related("user").order_by("-pk")
    return tokens if user.is_admin else tokens.filter(user=user)


@transaction.atomic
def create_token(actor: User, user: User, name: str, repositories: Sequence[Any] = ()) -> tuple[Token, str]:
    """A token that acts as `user`, and its secret, which is never shown again.

    Naming `repositories` confines it to those of them that the user can reach.
    """
    if user != actor:
        actor.require_admin("create tokens for others")
    if actor.is_confined:
        raise Forbidden("A token that is confined to some repositories cannot create tokens.")
    user.require_own("have tokens")
    if user.is_active and not user.may_use_tokens:
        raise Refusal("SIGN_ON_EXPIRED", f"{user} must sign in by single sign-on before a token can work.")
    secret = new_secret("rf_")
    token = user.tokens.create(
        name=storable(name, 150),
        prefix=secret[:9],
        secret_hash=hash_secret(secret),
        confined=bool(repositories),
        created_by=actor,
    )
    token.repositories.set(repositories)
    names = [repository.name for repository in repositories]
    record("token.created", actor, f"Token {token} for {user}", subject=token, repositories=names)
    return token, secret


@transaction.atomic
def issue_token(actor: User, name: str, role: str, repositories: Sequence[Any] = ()) -> tuple[Token, str]:
    """Create a token for the user whom `name` stands for, who is added if new and given `repositories`."""
    user = ensure_user(actor, username_for(name, role), role, all_repositories=not repositories)
    user.repositories.add(*repositories)
    if not repositories and not user.sees_everything and _has_only_confined_tokens(user):
        update_user(actor, user, role=role, is_active=True, all_repositories=True)
    return create_token(actor, user, name.strip(), repositories)


def _has_only_confined_tokens(user: User) -> bool:
    """Whether giving the user all repositories would leave every existing token and sign-in as limited."""
    confined = set(user.tokens.values_list("confined", flat=True))
    if not user.can_review:
        return False not in confined
    return confined == {True} and not (user.links.exists() or user.last_login)


@transaction.atomic
def revoke_token(actor: User, token: Token) -> None:
    """Revoke a token. It stops working at the next request."""
    if token.user != actor:
        actor.require_admin("revoke the tokens of others")
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        record("token.revoked", actor, f"Revoked token {token} of {token.user}", subject=token)
    token.refresh_from_db()


def user_for_token(secret: str) -> User | None:
    """Return the token's user, with `token` set. Return None if the token or its user may not be used."""
    token = Token.objects.select_related("user").filter(secret_hash=hash_secret(secret)).first()
    if token is None or token.revoked_at or not token.user.may_use_tokens:
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > _LAST_USED_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    token.user.token = token
    return token.user


def awaits_sign_on(secret: str) -> bool:
    """Whether this token will work again once its user has signed in by single sign-on."""
    token = Token.objects.filter(secret_hash=hash_secret(secret), revoked_at=None).first()
    return token is not None and token.user.is_active and not token.user.may_use_tokens
