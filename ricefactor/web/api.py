"""What the apps' API routers share: the caller, paging and waiting."""

import base64
import json
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest
from ninja import Query
from ninja.parser import Parser
from ninja.security import HttpBearer

from executor.code.limits import MAX_NESTING
from ricefactor.accounts.models import User
from ricefactor.lib.errors import Invalid
from ricefactor.web.admission import admit
from ricefactor.web.bodies import refuse_too_many_values

M = TypeVar("M", bound=Model)

#: `?wait=SECONDS`; more than `MAX_WAIT` counts as `MAX_WAIT`.
Wait = Annotated[float, Query(0, ge=0, allow_inf_nan=False, description="Seconds to wait, up to 60.")]
Limit = Annotated[int, Query(50, ge=1, le=200)]
MAX_WAIT = 60.0


class ApiRequest(HttpRequest):
    """The type of a request whose token has been checked."""

    auth: User


class TokenAuth(HttpBearer):
    """`Authorization: Bearer TOKEN`, within the rate limit."""

    def authenticate(self, request: HttpRequest, token: str) -> User:
        return admit(request.headers)


class BoundedParser(Parser):
    """JSON, unless it is too crowded or too deep."""

    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        refuse_too_many_values(request.body)
        try:
            return super().parse_body(request)
        except RecursionError:
            message = f"Nesting is too deep in the request: the limit is {MAX_NESTING} levels."
            raise Invalid("LIMIT_EXCEEDED", message) from None


def paginate(
    rows: QuerySet[M], show: Callable[[M], object], cursor: str, limit: int, by: str = "created_at"
) -> dict[str, Any]:
    """One `Page` of `rows`, newest first. A cursor, unlike an offset, is as quick and exact on any page."""
    if cursor:
        try:
            value, pk = json.loads(base64.urlsafe_b64decode(cursor))
            rows = rows.filter(Q(**{f"{by}__lt": value}) | Q(pk__lt=pk), **{f"{by}__lte": value})
        except (ValueError, TypeError, OverflowError, ValidationError):
            raise Invalid("INVALID_REQUEST", "cursor: pass the `next` of an earlier page.") from None
    found = list(rows.order_by(f"-{by}", "-pk")[: limit + 1])
    following = None
    if len(found) > limit:
        last = found[limit - 1]
        following = base64.urlsafe_b64encode(json.dumps([str(getattr(last, by)), str(last.pk)]).encode())
    return {"items": [show(row) for row in found[:limit]], "next": following and following.decode()}
