"""The tools that read a repository, for an agent with no shell. Their docstrings are what a model reads."""

from typing import Annotated

from pydantic import Field

from ricefactor.mcp.caller import Caller
from ricefactor.mcp.replies import Reply
from ricefactor.mcp.tool import Arguments, RepoName
from ricefactor.repos import reading

Branch = Annotated[str, Field(description="Leave it out for the branch that proposals usually go to.")]


class ReadFileArguments(Arguments):
    path: str
    line: int = Field(1, ge=1, description="The line to start at.")
    repo: RepoName = ""
    branch: Branch = ""


class ListFilesArguments(Arguments):
    pattern: str = Field("", max_length=500, description="A folder, or a glob such as src/**/*.py.")
    offset: int = Field(0, ge=0)
    repo: RepoName = ""
    branch: Branch = ""


class SearchArguments(Arguments):
    text: str = Field(min_length=1, max_length=500)
    regex: bool = Field(False, description="Take text as an extended regular expression.")
    pattern: str = Field(
        "", max_length=500, description="Only in this folder, or in files that match this glob."
    )
    repo: RepoName = ""
    branch: Branch = ""


def read_file(caller: Caller, arguments: ReadFileArguments) -> Reply:
    """Read a file as it is on the branch now, a page at a time. Quote its text exactly in `edits`."""
    return Reply(
        reading.read_file(caller.repository(arguments.repo), arguments.branch, arguments.path, arguments.line)
    )


def list_files(caller: Caller, arguments: ListFilesArguments) -> Reply:
    """List the files that are on the branch now, a page at a time."""
    return Reply(
        reading.list_files(
            caller.repository(arguments.repo), arguments.branch, arguments.pattern, arguments.offset
        )
    )


def search_files(caller: Caller, arguments: SearchArguments) -> Reply:
    """Find the lines that hold some text, in the files that are on the branch now."""
    repository = caller.repository(arguments.repo)
    return Reply(
        reading.search_files(repository, arguments.branch, arguments.text, arguments.regex, arguments.pattern)
    )
