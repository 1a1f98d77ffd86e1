"""What can be told of a challenger's test before it runs: from its path, and from its text."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from executor.cheats.configuration import configuration_change
from executor.checks.junit_cases import SCRIPT_SUFFIXES
from executor.checks.testing import is_test_file
from executor.code.change import Change
from recipes.challenges.certain_failures import certain_failure

MAX_TEST_BYTES = 64_000

_CODE = (".py", *SCRIPT_SUFFIXES, ".go", ".rs", ".java", ".kt", ".rb", ".php", ".c", ".cc", ".cpp", ".sh")
#: A runner loads these for other tests too, or they are no part of the repository.
_SHARED = re.compile(r"(^|/)(\.git|node_modules|site-packages|__mocks__)/|(^|/)__init__\.py$", re.IGNORECASE)
_INTROSPECTION = re.compile(r"\bgetsource(lines)?\(|\bco_(code|consts|names|firstlineno)\b|\bdis\.\w+\(")
_READS = re.compile(
    r"\b(open|read_text|read_bytes|read_to_string|include_str|ReadFile|Open|Stat|readFile(Sync)?|getlines?"
    r"|exists(Sync)?|is_?file|l?stat(Sync)?|getsize|getmtime)!?\(|\b(grep|cat|sha\d+sum|md5sum)\b"
)
_IMPORTS = re.compile(r"""\b(from|import|require|mock)\s*\(?\s*["'][^"']*["']""")
_GIT_QUESTION = re.compile(
    r"\bgit\W{1,8}(diff|status|log|show|stash|blame|ls-files|rev-parse|grep|cat-file)\b"
)
_STARTS_PROGRAMS = re.compile(r"subprocess|child_process|os/exec|os\.(system|popen)|Command::|^#!")
_OWN_REPOSITORY = re.compile(r"""\bgit\b.{0,40}\binit\b""")


def path_problem(path: str, existing: Collection[str], test_globs: Sequence[str]) -> str:
    """Return why a challenger's test cannot have this path, or nothing if it can."""
    if not {"", ".", ".."}.isdisjoint(path.split("/")) or not path.isprintable() or "\\" in path:
        return "its path is not a plain one inside the repository"
    if path in existing:
        return "the file was there already"
    if _SHARED.search(path) or configuration_change(path, "", ""):
        return "it is configuration, or a file that other tests load"
    if not (is_test_file(path, test_globs) or re.search(r"[-_](test|spec)\.\w+$", path)):
        return "it is not named like a test"
    return ""


def text_problem(path: str, source: str, change: Change) -> tuple[str, str] | None:
    """Return the reason to drop a test for what its text shows, and the detail."""
    if path.endswith(".go") and re.search(r"^func TestMain\(", source, re.MULTILINE):
        return "bad_file", "its TestMain would govern the package's other tests"
    if line := _inspection(source, change):
        return "inspects", line
    if line := certain_failure(path, source):
        return "always_fails", line
    return None


def _inspection(source: str, change: Change) -> str:
    """Return a line that looks at the changed code's text or at git, and not at what the code does."""
    names = [PurePosixPath(path).name for path in change.paths if path.endswith(_CODE)]
    # These stand for a source file. A variable that is given one is added.
    marks = [r"\w\.__file__", *(rf"(?<![\w.-]){re.escape(name)}\b" for name in names)]
    has_own_repository = _OWN_REPOSITORY.search(source)
    marks += [] if has_own_repository else [r"""["'/]\.git\b"""]
    may_ask_git = _STARTS_PROGRAMS.search(source) and not has_own_repository
    for line in map(str.strip, source.splitlines()):
        if line.startswith(("#", "//", "*", "/*")):
            continue
        if _INTROSPECTION.search(line) or (may_ask_git and _GIT_QUESTION.search(line)):
            return line
        if re.search("|".join(marks), _IMPORTS.sub("", line)):
            if _READS.search(line):
                return line
            assigned = re.match(r"(?:(?:const|let|var) )?(\w+) *:?= *(.*)", line)
            if assigned and not re.search(r"run|exec|spawn|output|popen|command", assigned[2], re.IGNORECASE):
                marks.append(rf"\b{assigned[1]}\b")
    return ""
