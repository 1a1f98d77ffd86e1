"""Every way an executor refuses or fails, each with a stable code."""

from collections.abc import Iterator
from contextlib import contextmanager

from executor.secret_scan import mask
from executor.text import storable


class ExecutorError(Exception):
    """The base of all executor errors. `code` is for programs; `str(error)` tells a person what to do."""

    code = "EXECUTOR_ERROR"

    def __str__(self) -> str:
        """The message, with secrets masked: it may quote lines of a file, or what a command printed."""
        return storable(mask(super().__str__()))


class ExecutorPreconditionError(ExecutorError):
    """The repository or the approval is not in the state the change needs."""

    code = "PRECONDITION_FAILED"


class ArtifactNotApprovedError(ExecutorPreconditionError):
    """Nobody has approved the artifact."""

    code = "NOT_APPROVED"


class FileAlreadyExistsError(ExecutorPreconditionError):
    """Something is already where a file would be created."""

    code = "FILE_ALREADY_EXISTS"


class FileNotFoundError(ExecutorPreconditionError):
    """A plan names a source file that is missing. Not the built-in of the same name."""

    code = "FILE_NOT_FOUND"


class PathEscapesRepoError(ExecutorPreconditionError):
    """A path or a symbolic link leads out of the repository."""

    code = "PATH_ESCAPES_REPO"


class ProtectedPathError(ExecutorPreconditionError):
    """A path belongs to git, a submodule, the audit trail, the approvals or the test lock."""

    code = "PROTECTED_PATH"


class InvalidPathError(ExecutorPreconditionError):
    """A path cannot be a file's name."""

    code = "INVALID_PATH"


class BinaryFileError(ExecutorPreconditionError):
    """A file is not text, so nobody could review its change."""

    code = "BINARY_FILE"


class UndeclaredFileError(ExecutorPreconditionError):
    """A change touches a file outside those declared for it."""

    code = "UNDECLARED_FILE"


class TestsLockedError(ExecutorPreconditionError):
    """A change touches a test while tests are locked."""

    __test__ = False  # pytest would collect it by its name
    code = "TESTS_LOCKED"


class StaleChangeError(ExecutorPreconditionError):
    """A touched file is no longer what the change was prepared from."""

    code = "STALE"


class UncommittedChangesError(ExecutorPreconditionError):
    """A commit would take in work that nobody reviewed."""

    code = "UNCOMMITTED_CHANGES"


class RepositoryBusyError(ExecutorPreconditionError):
    """Something else holds the repository. Trying again later may work."""

    code = "REPOSITORY_BUSY"


class WrongBranchError(ExecutorPreconditionError):
    """The working tree is not on the branch that the change is for, or git is in the middle of something."""

    code = "WRONG_BRANCH"


class SparseCheckoutError(ExecutorPreconditionError):
    """A file is tracked, but a sparse checkout keeps it off the disk."""

    code = "SPARSE_CHECKOUT"


class ConflictError(ExecutorPreconditionError):
    """A change no longer merges with its branch."""

    code = "CONFLICT"


class NotARepositoryError(ExecutorPreconditionError):
    """A folder is not in a git work tree."""

    code = "NOT_A_REPOSITORY"


class NoChangesError(ExecutorPreconditionError):
    """There is nothing to change."""

    code = "NO_CHANGES"


class ExecutorCapabilityError(ExecutorError):
    """The capability registry does not allow the work, or cannot be read."""

    code = "CAPABILITY_ERROR"


class UnsupportedOperationError(ExecutorCapabilityError):
    """An operation is not supported for a language."""

    code = "UNSUPPORTED_OPERATION"


class ExecutorArtifactError(ExecutorError):
    """The artifact itself is at fault."""

    code = "INVALID_ARTIFACT"


class ArtifactSchemaError(ExecutorArtifactError):
    """A document does not parse, or a field is missing or wrong."""

    code = "SCHEMA_ERROR"


class ArtifactTypeError(ExecutorArtifactError):
    """The artifact is of a type that this executor does not run."""

    code = "WRONG_ARTIFACT_TYPE"


class LimitExceededError(ExecutorArtifactError):
    """The input is past one of the stated limits."""

    code = "LIMIT_EXCEEDED"


class ExecutorApplyError(ExecutorError):
    """The change could not be written. Nothing was changed."""

    code = "APPLY_FAILED"


class FileWriteError(ExecutorApplyError):
    """The file system refused a read or a write."""

    code = "FILE_WRITE_ERROR"


class GitApplyError(ExecutorApplyError):
    """A patch does not apply, or git failed."""

    code = "GIT_ERROR"


class MalformedPatchError(GitApplyError):
    """The text is not a patch that can be read without guessing."""

    code = "MALFORMED_PATCH"


class ContextNotFoundError(GitApplyError):
    """A hunk was written for lines, or a file, that are not there."""

    code = "CONTEXT_NOT_FOUND"


class AmbiguousContextError(GitApplyError):
    """A hunk fits in several places."""

    code = "AMBIGUOUS_CONTEXT"


class AlreadyAppliedError(GitApplyError):
    """The repository already holds the patch's result."""

    code = "ALREADY_APPLIED"


@contextmanager
def file_errors(action: str) -> Iterator[None]:
    """Report a refusal by the file system, such as a full disk, as a FileWriteError."""
    try:
        yield
    except OSError as error:
        where = f" ({error.filename2 or error.filename})" if error.filename else ""
        raise FileWriteError(f"Cannot {action}: {error.strerror or error}{where}.") from error
