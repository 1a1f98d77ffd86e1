"""Refusals: an action's way of saying no, in words a person can act on. Imports no Django."""


class Refusal(Exception):
    """The request was understood, but the state of things forbids it."""

    status = 409

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message

    def __reduce__(self) -> tuple[type["Refusal"], tuple[str, str]]:
        return Refusal, (self.code, self.message)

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
    """There is no such thing, or none that the acting user may know of."""

    status = 404

    def __init__(self, message: str) -> None:
        super().__init__("NOT_FOUND", message)
