"""The ways a refactor is refused."""

from collections.abc import Iterable

from executor.code.errors import ExecutorCapabilityError, ExecutorPreconditionError

_MAX_LISTED = 50


class InvalidNameError(ExecutorPreconditionError):
    """The new name is not one that the language allows there."""

    code = "INVALID_NAME"


class SymbolNotFoundError(ExecutorPreconditionError):
    """The file does not define the symbol."""

    code = "SYMBOL_NOT_FOUND"


class AmbiguousSymbolError(ExecutorPreconditionError):
    """The symbol could be any of several definitions."""

    code = "AMBIGUOUS_SYMBOL"


class NameCollisionError(ExecutorPreconditionError):
    """The new name already means something where it would be used."""

    code = "NAME_COLLISION"


class UnsafeRefactorError(ExecutorPreconditionError):
    """The result would not parse, or would leave a reference that leads nowhere."""

    code = "UNSAFE_REFACTOR"


class DependencyViolationError(ExecutorPreconditionError):
    """Imports break a dependency rule."""

    code = "DEPENDENCY_VIOLATION"


class LanguageServerError(ExecutorCapabilityError):
    """An installed language server failed or did not answer."""

    code = "LANGUAGE_SERVER_ERROR"


def listing(entries: Iterable[str]) -> str:
    """Entries for a message, one to a line, without repeats and cut off when there are very many."""
    lines = list(dict.fromkeys(entries))
    if len(lines) > _MAX_LISTED:
        lines[_MAX_LISTED:] = [f"and {len(lines) - _MAX_LISTED} more"]
    return "".join(f"\n- {line}" for line in lines)
