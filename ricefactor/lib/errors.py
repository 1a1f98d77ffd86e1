"""The exceptions with which an action refuses a request. This module does not import Django."""


class Refusal(Exception):
    """A valid request that the current state does not allow. The message says what the person can do."""

    status = 409

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message

    def __reduce__(self) -> tuple[type["Refusal"], tuple[str, str]]:
        return Refusal, (self.code, self.message)

    @property
    def headers(self) -> dict[str, str]:
        """The HTTP headers that go with its status."""
        return {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(self.status, {})

    def to_dict(self) -> dict[str, dict[str, str]]:
        """The body that the API and `--json` send."""
        return {"error": {"code": self.code, "message": self.message}}


class Invalid(Refusal):
    """The input itself is wrong."""

    status = 422

    @classmethod
    def from_fields(cls, code: str, faults: dict[str, list[str]]) -> "Invalid":
        """One refusal that names each faulty field."""
        return cls(code, " ".join(f"{field}: {' '.join(texts)}" for field, texts in faults.items()))


class Forbidden(Refusal):
    """The acting user's role does not allow it."""

    status = 403

    def __init__(self, message: str) -> None:
        super().__init__("FORBIDDEN", message)


class NotFound(Refusal):
    """The object does not exist, or the acting user may not see it."""

    status = 404

    def __init__(self, message: str) -> None:
        super().__init__("NOT_FOUND", message)


class Unauthenticated(Refusal):
    """The request has no valid credentials."""

    status = 401

    def __init__(self, wanted: str = "a valid token") -> None:
        super().__init__("UNAUTHENTICATED", f"Send {wanted} as `Authorization: Bearer TOKEN`.")


class RequestTooLarge(Refusal):
    """The request's body is over `limit` bytes."""

    status = 413

    def __init__(self, limit: int) -> None:
        super().__init__("LIMIT_EXCEEDED", f"A request may hold at most {limit:,} bytes.")


class DatabaseUnavailable(Refusal):
    """The database failed. A `cause` may name its host, so it is for the command line only."""

    status = 503

    def __init__(self, cause: object = "it is unreachable, busy or full; try again.") -> None:
        super().__init__("DATABASE_UNAVAILABLE", f"The database cannot be used: {cause}")
