"""The `prove` command. It loads Django only once the process points at a private installation."""

import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from executor.code import ExecutorError
from executor.code.git import find_root
from executor.repositories import find_base, remove_tree, untracked_files
from executor.sandbox import probe
from executor.secret_scan import load_scanner
from ricefactor.checks.finding import Finding
from ricefactor.cli.boot import setup_django
from ricefactor.cli.output import inherited, json_option, print_json, visible
from ricefactor.lib.errors import Refusal
from ricefactor.prove.installation import private_installation
from ricefactor.prove.job import Job, read_job
from ricefactor.prove.progress import Progress
from ricefactor.prove.pull_request import pull_request_merged

if TYPE_CHECKING:
    from ricefactor.prove.posting import JobReport

_STATUSES = {"passed": 0, "failed": 1}
_NOT_TRIED = 2


@click.command("prove")
@click.option("--base", metavar="REV", help="What to compare with; by default the remote's default branch.")
@click.option("--pages", is_flag=True, help="Run only the walkthroughs, as the checkout's own file has them.")
@click.option("--post", is_flag=True, help="In CI, keep the pull request's comment and status up to date.")
@json_option
@click.option("--markdown", type=click.Path(dir_okay=False, path_type=Path), help="Also write Markdown here.")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the reports and pictures; by default one in your cache folder.",
)
@click.option(
    "--fault-budget",
    type=click.IntRange(0, 86_400),
    metavar="SECONDS",
    envvar="RICEFACTOR_FAULT_BUDGET",
    help="The time for each check's planted faults. 0 plants none.",
)
@click.option(
    "--agent", metavar="NAME", default="", help="Have this named agent or preset challenge the change."
)
@click.option("--agent-command", metavar="CMD", default="", help="Have this command challenge the change.")
@click.option(
    "--request",
    metavar="TEXT",
    default="",
    help="What the change should do; by default its commits' messages.",
)
@click.option(
    "--max-cost",
    type=click.FloatRange(0.01, 10_000),
    metavar="USD",
    help="The challenger's limit; by default 5.",
)
@click.option("--unsandboxed", is_flag=True, help="Where there is no sandbox, run the code without one.")
@click.option("--verbose", is_flag=True, help="Print the commands' output, as happens in CI.")
def prove_command(
    base: str | None,
    pages: bool,
    post: bool,
    as_json: bool,
    markdown: Path | None,
    output: Path | None,
    fault_budget: int | None,
    agent: str,
    agent_command: str,
    request: str,
    max_cost: float | None,
    unsandboxed: bool,
    verbose: bool,
) -> None:
    """Prove this checkout's commits and uncommitted work.

    It needs no server, and writes nothing to the repository.

    Exit status: 0 if the required checks pass, 1 if one does not, 2 if nothing could be tried.
    """
    as_json, progress = as_json or bool(inherited("as_json")), Progress(verbose=verbose)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        _clear_reports(markdown, output)
        if post and pages:
            raise Refusal(
                "INVALID_REQUEST", "--pages runs no check, so its result cannot be posted as proof."
            )
        job = read_job() if post else None
        challenger = _challenger(agent, agent_command, request, max_cost, pages=pages)
        status = _prove(
            base or "", markdown, output, progress, job, challenger,
            as_json=as_json, unsandboxed=unsandboxed, pages=pages, fault_budget=fault_budget,
        )  # fmt: skip
    except (Refusal, ExecutorError) as error:
        _give_up(error.code, str(error), as_json)
    except click.ClickException as error:
        _give_up("MISCONFIGURED", error.message, as_json)
    except OSError as error:
        _give_up("IO_ERROR", str(error), as_json)
    except KeyboardInterrupt:
        _give_up("CANCELLED", "The proof was interrupted.", as_json)
    except Exception as error:  # Python's own status for a crash, 1, would read as a failed check.
        traceback.print_exc()
        _give_up("INTERNAL_ERROR", f"{type(error).__name__}: {error}", as_json)
    raise SystemExit(status)


def _challenger(
    agent: str, command: str, request: str, max_cost: float | None, *, pages: bool
) -> dict[str, Any] | None:
    """Return the fields of `ChallengerOptions`, or None if there is to be no challenger."""
    if not (agent or command):
        if request or max_cost:
            raise Refusal("INVALID_REQUEST", "--request and --max-cost need --agent or --agent-command.")
        return None
    if agent and command:
        raise Refusal("INVALID_REQUEST", "Give either --agent or --agent-command.")
    if pages:
        raise Refusal("INVALID_REQUEST", "--pages runs no check, so it cannot run a challenger's tests.")
    from ricefactor.cli.named_agent import read_named_agent

    values = read_named_agent(agent) if agent else {"name": "agent-command", "command": command}
    return {"agent": values, "request": request, "max_cost_usd": max_cost}


def _give_up(code: str, message: str, as_json: bool) -> NoReturn:
    if as_json:
        print_json(Refusal(code, message).to_dict())
    click.echo(f"Error [{code}]: {visible(message)}", err=True)
    raise SystemExit(_NOT_TRIED)


def _clear_reports(markdown: Path | None, output: Path | None) -> None:
    """Remove an earlier verdict, which must not outlive a proof that cannot start."""
    if markdown:
        markdown.parent.mkdir(parents=True, exist_ok=True)
        if markdown.is_file():
            markdown.write_text("")
    if output:
        for name in ("proof.html", "proof.json", "proof.md"):
            (output / name).unlink(missing_ok=True)


def _require_sandbox(unsandboxed: bool) -> None:
    if not ((sandbox := probe()).available or unsandboxed):
        choice = "Or pass --unsandboxed, which runs this checkout's code with your own rights."
        raise Refusal("SANDBOX_UNAVAILABLE", f"There is no sandbox. {sandbox.reason} {sandbox.hint} {choice}")


@contextmanager
def _reporting(job: Job, progress: Progress) -> Iterator["JobReport"]:
    """Post that the proof has started. If the block ends in an error, post that too."""
    from ricefactor.prove.posting import JobReport

    report = JobReport(job, progress.step)
    try:
        report.start()
        yield report
    except KeyboardInterrupt:
        report.fail("The job was cancelled.")
        raise
    except Exception as error:
        report.fail(str(error) or type(error).__name__)
        raise


def _prove(
    revision: str, markdown: Path | None, output: Path | None, progress: Progress, job: Job | None,
    challenger: dict[str, Any] | None,
    *, as_json: bool, unsandboxed: bool, pages: bool, fault_budget: int | None,
) -> int:  # fmt: skip
    root = find_root(given if isinstance(given := inherited("repo"), Path) else Path.cwd())
    with private_installation(root, progress.step) as installation:
        # The scanner loads its rules on another core while this thread loads Django.
        threading.Thread(target=load_scanner, name="load-scanner", daemon=True).start()
        remove_tree(installation.report)
        (folder := output.resolve() if output else installation.report).mkdir(parents=True, exist_ok=True)
        with progress.showing(), ExitStack() as stack:
            progress.step("Reading the checkout.")
            setup_django("ricefactor.prove.settings")
            report = stack.enter_context(_reporting(job, progress)) if job else None
            _require_sandbox(unsandboxed)
            own = []
            if job and job.head:
                base = stack.enter_context(pull_request_merged(root, job, revision))
                own += untracked_files(root)  # They are the job's, and no part of the pull request.
            else:
                base = find_base(root, revision)
            installation.create_database()
            from ricefactor.checks.summary import summary_of
            from ricefactor.prove import reports
            from ricefactor.prove.challenger import ChallengerOptions
            from ricefactor.prove.proof import Proof, prove

            def show_first_verdict(proof: Proof) -> None:
                summary = summary_of(proof.artifact, proof.warnings)
                for line in reports.verdict_lines(summary):
                    progress.say(line)
                if report:
                    report.update(summary, proof.notes)

            own += [folder / name for name in reports.NAMES] + ([markdown.resolve()] if markdown else [])
            is_strangers = bool(challenger and job and job.is_fork)
            proof = prove(
                root, base, installation, progress,
                own_files=own, unsandboxed=unsandboxed, pages=pages, is_request=bool(job and job.head),
                challenger=ChallengerOptions(**challenger) if challenger and not is_strangers else None,
                on_verdict=show_first_verdict, fault_budget=fault_budget,
            )  # fmt: skip
            if is_strangers:
                why = "The challenger does not run on a pull request from a fork."
                proof.warnings.append(Finding("warning", "Not challenged", why))
            summary = summary_of(proof.artifact, proof.warnings)
            page = reports.write_reports(proof, summary, folder, progress.lines)
            if report:
                report.finish(summary, proof.notes)
        if markdown:
            markdown.write_text(reports.markdown(proof), encoding="utf-8")
        click.echo(f"\n{reports.screen(summary, page)}", err=as_json)
        if as_json:
            print_json(reports.document(proof))
    return _STATUSES.get(summary.outcome, _NOT_TRIED)
