"""The demo's repository, its settings, and its people and agents."""

import shlex
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from django.conf import settings
from django.db import transaction

from executor.code.git import git, is_bare
from executor.repositories import remove_tree
from executor.sandbox import probe
from ricefactor.accounts.actions import ensure_user
from ricefactor.accounts.models import Role, User
from ricefactor.approvals.policy import save_policy
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.actions import LocalOptions
from ricefactor.builds.models import Build
from ricefactor.builds.tasking import request_task
from ricefactor.checks import configuration
from ricefactor.repos.actions import set_access
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import add_remote
from ricefactor.spending.actions import set_budget

HERE = Path(__file__).parent
CODER, STYLIST, WRITER = "demo-coder", "demo-stylist", "demo-writer"
#: What the demo's agents give as their model. No model is called.
MODEL = "scripted"
SCRIPT = shlex.join([sys.executable, "-I", "-S", str(HERE / "scripted.py")])
_SCRIPT_NAME = "demo-script"
_IDENTITY = ("-c", "user.name=Rice Factor demo", "-c", "user.email=demo@example.invalid")


@dataclass(frozen=True)
class Shop:
    """The repository, the person who started the demo, a second reviewer, and the agents by name."""

    repository: Repository
    administrator: User
    colleague: User
    agents: dict[str, User]

    def has(self, title: str) -> bool:
        """Return whether this was proposed already."""
        return self.repository.proposals.filter(title=title).exists()

    def ask(self, task: str) -> Build:
        """Give the script a task. It is no named agent, which would become the default for real tasks."""
        with transaction.atomic():  # The task starts after the commit, so it has its author by then.
            build = request_task(self.administrator, self.repository, task, local=LocalOptions(SCRIPT))
            Build.objects.filter(pk=build.pk).update(written_by=_SCRIPT_NAME, model_name=MODEL)
        build.refresh_from_db()
        return build

    def propose(self, agent: str, title: str, submission: Submission) -> Artifact:
        """Submit a change in an agent's name."""
        return submit(self.agents[agent], self.repository, replace(submission, model_name=MODEL), title)


def origin_path() -> Path:
    """Return where the shop's remote is."""
    return Path(settings.RICEFACTOR_HOME) / "demo" / "hillside-tea.git"


def open_shop(administrator: User) -> Shop:
    """Create and register the remote, unless that has been done."""
    if not is_bare(origin := origin_path()):
        _write_remote(origin)
    repository = add_remote(administrator, "", str(origin))
    colleague = ensure_user(administrator, "demo-reviewer", Role.REVIEWER, all_repositories=False)
    agents = {
        name: ensure_user(administrator, name, Role.AGENT, all_repositories=False)
        for name in (CODER, STYLIST, WRITER)
    }
    if not repository.proposals.exists():
        for user in (colleague, *agents.values()):
            set_access(administrator, repository, user, allowed=True)
        owners = [("shop/shipping.py", [administrator])]
        save_policy(administrator, repository, owners, apply_on_approval=True)
        set_budget(administrator, repository, 20)
        # With no sandbox the check cannot run unasked, so it is then not required.
        command = f"{_python()} -m unittest -v"
        configuration.save_check(
            administrator, repository, "tests", command=command, required=probe().available
        )
    return Shop(repository, administrator, colleague, agents)


def add_walkthrough(shop: Shop) -> None:
    """Have the shop's front page pictured before and after each open change."""
    if hasattr(shop.repository, "environment"):
        return
    plan = configuration.read_plan((HERE / "walkthrough.yaml").read_bytes(), "walkthrough.yaml")
    configuration.save_walkthrough(shop.administrator, shop.repository, "Shop front", plan)
    configuration.save_environment(shop.administrator, shop.repository, serve_command=f"{_python()} -m shop")


def _write_remote(origin: Path) -> None:
    """Create it beside its place and then move it, so that a crash leaves no half of one."""
    remove_tree(draft := origin.with_suffix(".draft"))
    for source in filter(Path.is_file, (HERE / "sample").rglob("*")):
        # The suffix keeps the sample's Python out of this package, and its .gitignore out of force.
        target = draft / str(source.relative_to(HERE / "sample")).removesuffix(".in")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    git(draft, "init", "--quiet", "--initial-branch=main")
    git(draft, "add", "--all")
    git(draft, *_IDENTITY, "commit", "--quiet", "--no-gpg-sign", "--message=Open the shop")
    git(draft, "clone", "--quiet", "--bare", "--no-local", ".", "bare.git")
    (draft / "bare.git").rename(origin)
    remove_tree(draft)


def _python() -> str:
    return "python3" if shutil.which("python3") else shlex.quote(sys.executable)
