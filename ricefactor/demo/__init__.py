"""`up --demo`: a sample web shop with proposals waiting. They go through the same actions as anyone's."""

import shlex
import shutil
import sys
from pathlib import Path

from django.conf import settings

from executor.code.git import git, is_repository
from executor.sandbox import probe
from ricefactor.accounts.actions import ensure_user
from ricefactor.accounts.models import Role, User
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.checks import configuration
from ricefactor.repos.actions import repository_at, set_access
from ricefactor.repos.models import Repository

HERE = Path(__file__).parent
AGENT = "demo-agent"
#: Oldest first. No two touch the same file, so each can be applied without making another stale.
PROPOSALS = {
    "orders.yaml": "Lay out the files for orders",
    "rename.yaml": "Rename fmt to format_price",
    "hours.txt": "Show the opening hours",
    "discount.diff": "Give a fifth off six tins",
    "shipping.diff": "Simplify the shipping rules",
    "silver-needle.diff": "Add Silver Needle to the range",
    "grid.diff": "Move the shop to a twelve-column grid",
}


def _write_sample(root: Path) -> None:
    """Create the repository beside its place and then move it, so that a crash leaves no half of one."""
    draft = root.with_name(f"{root.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    for source in filter(Path.is_file, (HERE / "sample").rglob("*")):
        # The suffix keeps the sample's Python out of this package, and its .gitignore out of force.
        target = draft / str(source.relative_to(HERE / "sample")).removesuffix(".in")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    git(draft, "init", "--quiet", "--initial-branch=main")
    identity = {
        "user.name": "Rice Factor demo",
        "user.email": "demo@example.invalid",
        "commit.gpgsign": "false",
    }
    for key, value in identity.items():
        git(draft, "config", key, value)
    git(draft, "add", "--all")
    git(draft, "commit", "--quiet", "--message=Open the shop")
    draft.rename(root)


def sample_root() -> Path:
    """Where the shop's working tree is."""
    return Path(settings.RICEFACTOR_HOME) / "demo" / "hillside-tea"


def _python() -> str:
    return "python3" if shutil.which("python3") else shlex.quote(sys.executable)


def add_tests(administrator: User, repository: Repository) -> None:
    """With no sandbox the check cannot run unasked, so it is then not required."""
    command = f"{_python()} -m unittest -v"
    configuration.save_check(administrator, repository, "tests", command=command, required=probe().available)


def _configure(administrator: User, repository: Repository) -> None:
    add_tests(administrator, repository)
    plan = configuration.read_plan((HERE / "walkthrough.yaml").read_bytes(), "walkthrough.yaml")
    configuration.save_walkthrough(administrator, repository, "Shop front", plan)
    configuration.save_environment(administrator, repository, serve_command=f"{_python()} -m shop")


def create_demo(administrator: User) -> None:
    """Add what is missing of the demo. What has been decided or changed since stays as it is."""
    root = sample_root()
    if not is_repository(root):
        _write_sample(root)
    repository = repository_at(administrator, root)
    agent = ensure_user(administrator, AGENT, Role.AGENT, all_repositories=False)
    if not repository.proposals.exists():
        set_access(administrator, repository, agent, allowed=True)
    for name, title in PROPOSALS.items():
        if not repository.proposals.filter(author=agent, title=title).exists():
            submit(agent, repository, Submission(file=(HERE / "proposals" / name).read_bytes()), title)
    # Last, since new settings reach the newest proposal first, and that is the one to look at.
    if not hasattr(repository, "environment"):
        _configure(administrator, repository)
