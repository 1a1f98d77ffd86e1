"""Who is calling, and how they are turned away: the same for the API, the sockets, /mcp and the metrics."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.http import JsonResponse

from ricefactor.accounts.models import User
from ricefactor.accounts.tokens import user_for_token
from ricefactor.lib.errors import Refusal, Unauthenticated
from ricefactor.web.throttle import spend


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


def admit(headers: Mapping[str, str]) -> User:
    """The holder of the request's token, within the rate limit."""
    user = user_for_token(bearer_secret(headers))
    if user is None or user.token is None:
        raise Unauthenticated
    spend(f"token:{user.token.pk}")
    return user


def refusal_response(refusal: Refusal, status: int | None = None) -> JsonResponse:
    """A refusal as JSON, with its own status unless another is given."""
    return JsonResponse(refusal.to_dict(), status=status or refusal.status, headers=refusal.headers)
