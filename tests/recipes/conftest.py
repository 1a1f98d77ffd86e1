import itertools
import shutil

import pytest

from executor.agents.confined import ConfinedAgent, Profile
from executor.sandbox import probe
from recipes.build.run import build_recipes
from recipes.context import Request
from recipes.plan import Planner, Verdicts, make_plan
from recipes.project import load_project
from recipes.report import Log, Round
from recipes.state import State
from tests.support.recipes import QUICK, ScriptedAgent, write_recipe
from tests.support.repos import git


class Site:
    """A repository with one recipe, a data folder and a scripted agent."""

    def __init__(self, folder):
        if not (sandbox := probe()).available:
            pytest.skip(f"Builds need the sandbox. {sandbox.reason}")
        self.repo, self.home = folder / "repo", folder / "home"
        self.recipes = self.repo / "recipes"
        self.agent = ScriptedAgent(folder / "agent")
        self.events = []
        self.applied, self.rejected = set(), {}
        self._ids = (f"build-{number}" for number in itertools.count(1))
        write_recipe(self.recipes, "twice")
        (self.recipes / "recipes.toml").write_text(QUICK)
        (self.repo / "README.md").write_text("A project.\n")
        git(self.repo, "init", "-q")
        git(self.repo, "add", ".")

    def request(self, **options):
        self.last_id = options.pop("id", None) or next(self._ids)
        profile = Profile("", command=self.agent.command, is_recipe_command=True)
        defaults = {"find_agent": lambda: ConfinedAgent.of(profile), "on_event": self.events.append}
        verdicts = Verdicts(self.applied, self.rejected)
        return Request(self.last_id, self.repo, self.home, verdicts=verdicts, **defaults | options)

    def build(self, settings=None, **options):
        return build_recipes(load_project(self.recipes, settings), self.request(**options))

    def failure(self, settings=None, **roles):
        """Builds with these steps, and returns why the recipe failed."""
        self.agent.play(**roles)
        outcome = self.build(settings)
        assert [each.status for each in outcome.recipes] == ["failed"]
        assert outcome.change is None
        return outcome.recipes[0].error

    def success(self, settings=None, **roles):
        """Builds with these steps, and returns the recipe's report."""
        self.agent.play(**roles)
        [report] = self.build(settings).recipes
        assert (report.status, report.error) == ("built", None)
        return report

    def apply(self, outcome):
        outcome.change.write_to(self.repo)
        self.applied.add(self.last_id)

    def plan(self, settings=None):
        project = load_project(self.recipes, settings)
        verdicts = Verdicts(self.applied, self.rejected)
        plan = make_plan(project, Planner(self.repo, project.config, State(self.home, self.repo), verdicts))
        return {recipe["name"]: recipe for recipe in plan["recipes"]}

    @property
    def rounds(self):
        return [event for event in self.events if isinstance(event, Round)]

    @property
    def log(self):
        return "\n".join(event.text for event in self.events if isinstance(event, Log))


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="session")
def _state_after_red(tmp_path_factory):
    first = Site(tmp_path_factory.mktemp("red"))
    first.failure({"agent_retries": 0}, implementer={"exit": 1})
    return State(first.home, first.repo).folder


@pytest.fixture
def tested_site(site, _state_after_red):
    """A site whose next build resumes with the usual tests written and frozen, which saves the red phase."""
    shutil.copytree(_state_after_red, State(site.home, site.repo).folder)
    return site
