"""The `recipe-executor` command. `init` loads no Django, nor does `plan` before the first use."""

import os
import tomllib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from executor.code import NotARepositoryError
from executor.code.git import find_root
from recipes import RecipeError
from ricefactor.cli.boot import migrate, setup_django, use_utf8
from ricefactor.cli.output import inherited, json_option, print_json, reporting_refusals, table, visible
from ricefactor.lib.errors import Invalid
from ricefactor.lib.home import home_path

if TYPE_CHECKING:
    from recipes import State, Verdicts
    from ricefactor.cli.invocation import Invocation

F = TypeVar("F", bound=Callable[..., Any])

_directory = click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
_repo = click.option(
    "--repo",
    type=click.Path(path_type=Path),
    help="The repository, or its name; by default the enclosing one.",
)


def _read_settings(
    context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, object]:
    settings: dict[str, object] = {}
    for key, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise click.BadParameter(f"write {key} as NAME=VALUE, such as min_coverage=90")
        settings[key] = value
        with suppress(tomllib.TOMLDecodeError):
            settings[key] = tomllib.loads(f"value = {value}")["value"]
    return settings


_set = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_read_settings,
    help="Override a threshold or limit of recipes.toml, such as min_coverage=90.",
)


def agent_options(command: F) -> F:
    """The options that say what runs on this machine."""
    agent = click.option("--agent-command", metavar="CMD", default="", help="A program to run as the agent.")
    named = click.option(
        "--agent", metavar="NAME", default="", help="A named agent; by default the only one."
    )
    hosts = click.option("--allow-host", multiple=True, metavar="HOST", help="The agent may reach this too.")
    consent = "Where there is no sandbox, run a recipe's --agent-command and its code with all your rights."
    return named(agent(hosts(click.option("--allow-unsandboxed", is_flag=True, help=consent)(_set(command)))))


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ricefactor")
@json_option
@_repo
def main(as_json: bool, repo: Path | None) -> None:
    """Build packages and changes from recipes, tests first. The result waits in the inbox as one diff.

    Exit status: 0 done, 1 refused or failed, 2 wrong usage.
    """
    use_utf8()


@main.command()
@click.argument("directory", metavar="[DIR]", default="recipes/my-recipe", type=click.Path(path_type=Path))
@json_option
def init(directory: Path, as_json: bool) -> None:
    """Write a starter recipe in DIR (by default recipes/my-recipe)."""
    from recipes import write_starter

    with _reporting(as_json) as as_json:
        files = [str(path) for path in write_starter(directory)]
        advice = f"Edit them, then run: recipe-executor plan {directory}"
        print_json({"files": files}) if as_json else click.echo("\n".join(["Wrote:", *files, advice]))


@main.command()
@_directory
@_set
@json_option
@_repo
def plan(directory: Path, overrides: dict[str, object], as_json: bool, repo: Path | None) -> None:
    """Show the order, the complexity and what would be rebuilt. Calls no agent."""
    from recipes import Planner, State, Verdicts, load_project, make_plan

    with _reporting(as_json) as as_json:
        project = load_project(directory, overrides)
        root = _root(directory, repo)
        state, verdicts = State(home_path(), root), Verdicts()
        if any(home_path().glob("*")) or os.environ.get("RICEFACTOR_DATABASE_URL"):
            state, verdicts = _remembered(root) or (state, verdicts)
        document = make_plan(project, Planner(root, project.config, state, verdicts))
        print_json(document) if as_json else click.echo(_plan_text(document))


@main.command()
@_directory
@click.option("--force", is_flag=True, help="Also build recipes that have not changed.")
@agent_options
@json_option
@_repo
def build(directory: Path, force: bool, as_json: bool, repo: Path | None, **options: Any) -> None:
    """Build one recipe or a folder of them. Work that was interrupted goes on where it stopped."""
    with _reporting(as_json):
        named = repo or inherited("repo")
        root = named if isinstance(named, Path) and not named.exists() else _root(directory, repo)
    with _invoking(as_json, root) as call:
        from ricefactor.cli import building

        building.build(call, directory, force, building.local_options(**options), options["agent"])


@main.command()
@click.argument("id")
@json_option
def resume(id: str, as_json: bool) -> None:
    """Go on with a build that failed or was stopped."""
    with _invoking(as_json, None) as call:
        from ricefactor.cli import building

        building.resume(call, id)


@main.command()
@click.argument("id")
@json_option
def cancel(id: str, as_json: bool) -> None:
    """Stop a build, wherever it runs."""
    with _invoking(as_json, None) as call:
        from ricefactor.cli import building

        building.cancel(call, id)


def _remembered(root: Path) -> "tuple[State, Verdicts] | None":
    """What the installation knows of earlier builds in this working tree."""
    setup_django()
    migrate()
    from ricefactor.builds.memory import SharedState
    from ricefactor.builds.reading import verdicts
    from ricefactor.repos.models import Repository

    repository = Repository.objects.filter(path=str(root)).first()
    return (SharedState(repository), verdicts(repository)) if repository else None


def _invoking(as_json: bool, repo: Path | None) -> AbstractContextManager["Invocation"]:
    setup_django()
    from ricefactor.cli.invocation import invoking

    return invoking(as_json, repo)


@contextmanager
def _reporting(as_json: bool) -> Iterator[bool]:
    """Yields whether JSON is wanted, by an option before or after the command's name."""
    as_json = as_json or bool(inherited("as_json"))
    with reporting_refusals(as_json):
        try:
            yield as_json
        except RecipeError as error:
            raise Invalid("INVALID_RECIPE", str(error)) from None


def _root(directory: Path, repo: Path | None) -> Path:
    """The repository: `--repo`, else the one around the current folder, else the one around the recipes."""
    if named := repo or inherited("repo"):
        return find_root(Path(str(named)))
    for place in (Path.cwd(), directory):
        with suppress(NotARepositoryError):
            return find_root(place)
    return directory


def _plan_text(document: dict[str, Any]) -> str:
    step = {name: number for number, group in enumerate(document["groups"], 1) for name in group}
    rows: list[tuple[object, ...]] = [
        ("STEP", "RECIPE", "MUST", "COMPONENTS", "AREAS", "DEPENDS ON", "ACTION")
    ]
    notes = []
    for recipe in document["recipes"]:
        name, size = recipe["name"], recipe["complexity"]
        counts = size["must_requirements"], size["components"], size["functional_areas"]
        action = f"{'build' if recipe['rebuild'] else 'skip'}: {recipe['reason']}"
        rows.append((step[name], name, *counts, ", ".join(recipe["dependencies"]) or "-", action))
        if recipe["decompose"]:
            how = (
                f"is split into {', '.join(recipe['parts'])}" if recipe["parts"] else "goes to the decomposer"
            )
            notes.append(f"{name} {how}: it has {' and '.join(size['exceeded'])}")
        if recipe["last_error"]:
            notes.append(f"{name} failed last time: {recipe['last_error']}")
        notes += [f"{name}: {notice}" for notice in recipe["notices"]]
    return "\n\n".join(filter(None, [table(rows), visible("\n".join(notes))]))
