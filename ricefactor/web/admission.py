"""Who is calling, and how they are turned away: the same for the API, the sockets, /mcp and the metrics."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.http import JsonResponse

from ricefactor.accounts.models import Role, User
from ricefactor.accounts.tokens import awaits_sign_on, user_for_token
from ricefactor.lib.errors import Forbidden, Refusal, Unauthenticated
from ricefactor.web.throttle import spend

#: Stands for access to all repositories in a set of their ids.
_EVERY_REPOSITORY = 0


def headers_of(scope: Mapping[str, Any]) -> dict[str, str]:
    """An ASGI connection's headers, by their names in lower case."""
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}


def is_from_another_site(headers: Mapping[str, str]) -> bool:
    """Whether a page of another site made the request. Browsers always name that site."""
    origin = headers.get("origin")
    if not origin or origin in settings.CSRF_TRUSTED_ORIGINS:
        return False
    return origin.partition("://")[2] != headers.get("host")


def bearer_secret(headers: Mapping[str, str]) -> str:
    """The secret in `Authorization: Bearer SECRET`; empty if there is none."""
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


class SignOnExpired(Refusal):
    """The token is good, but the single sign-on provider has not confirmed its user for too long."""

    status = 401

    def __init__(self) -> None:
        message = "This token is paused. Sign in to the dashboard by single sign-on, and it works again."
        super().__init__("SIGN_ON_EXPIRED", message)


def token_holder(headers: Mapping[str, str]) -> User:
    """Return the holder of the request's token, or refuse."""
    secret = bearer_secret(headers)
    if user := user_for_token(secret):
        return user
    raise SignOnExpired if awaits_sign_on(secret) else Unauthenticated


def admit(headers: Mapping[str, str]) -> User:
    """The holder of the request's token, within the rate limit."""
    user = token_holder(headers)
    assert user.token is not None
    spend(f"token:{user.token.pk}")
    return user


@contextmanager
def while_access_lasts(identify: Callable[[], User]) -> Iterator[None]:
    """Wrap a call that waits: refuse its answer if the caller has lost any access in the meantime."""
    before = _grants(identify())
    yield
    after = _grants(identify())
    if _EVERY_REPOSITORY not in after and before - after:
        raise Forbidden("Your access was reduced while this call waited. Ask again.")


def _grants(user: User) -> set[int]:
    if user.all_repositories or user.role == Role.ADMIN:
        return {_EVERY_REPOSITORY}
    return set(user.repositories.values_list("pk", flat=True))


def refusal_response(refusal: Refusal, status: int | None = None) -> JsonResponse:
    """A refusal as JSON, with its own status unless another is given."""
    return JsonResponse(refusal.to_dict(), status=status or refusal.status, headers=refusal.headers)
