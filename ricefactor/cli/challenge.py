"""Commands for the challenger's findings on one proposal."""

import math
import textwrap

import click

from ricefactor.artifacts.actions import find_artifact
from ricefactor.artifacts.models import Artifact
from ricefactor.challenges import actions
from ricefactor.challenges.models import Challenge, ChallengerFinding
from ricefactor.checks.evidence import kind_for
from ricefactor.checks.results import proof_of
from ricefactor.cli.invocation import Invocation, pass_invocation
from ricefactor.cli.shown import digest_option, digest_to_accept


@click.group("challenge")
def challenge_command() -> None:
    """Read and settle the challenger's findings. `repo policy challenger=NAME` picks its agent."""


@challenge_command.command("show")
@click.argument("id")
@pass_invocation
def show(call: Invocation, id: str) -> None:
    """Wait for the challenger, and print its findings with their tests. Exits with 1 if one is open."""
    _show(call, find_artifact(call.actor, id))


@challenge_command.command("ask")
@click.argument("id")
@digest_option
@pass_invocation
def ask(call: Invocation, id: str, digest: str | None) -> None:
    """Have the challenger try a proposal again, or try a stranger's pull request."""
    artifact = find_artifact(call.actor, id)
    actions.ask(call.actor, artifact, digest_to_accept(artifact, digest))
    _show(call, artifact)


@challenge_command.command("add-test")
@click.argument("id")
@click.argument("finding", type=int)
@digest_option
@pass_invocation
def add_test(call: Invocation, id: str, finding: int, digest: str | None) -> None:
    """Add the test of FINDING, as `challenge show` numbers it, to the change."""
    artifact = find_artifact(call.actor, id)
    actions.add_test(call.actor, artifact, digest_to_accept(artifact, digest), finding)
    call.answer(proof_of(artifact), f"The test is in {artifact.revision} of “{artifact}”.")


@challenge_command.command("dismiss")
@click.argument("id")
@click.argument("finding", type=int)
@click.option("--reason", required=True, help="It goes into the audit log.")
@digest_option
@pass_invocation
def dismiss(call: Invocation, id: str, finding: int, reason: str, digest: str | None) -> None:
    """Close FINDING, which does not matter."""
    artifact = find_artifact(call.actor, id)
    actions.dismiss(call.actor, artifact, digest_to_accept(artifact, digest), finding, reason)
    call.answer(proof_of(artifact), f"Finding {finding} is dismissed.")


def _show(call: Invocation, artifact: Artifact) -> None:
    proof, results = proof_of(artifact, math.inf), kind_for(Challenge).results(artifact)
    parts = [_describe(finding) for result in results for finding in result.all_findings]
    parts += [_outcome(result) for result in results] or ["The challenger has not tried this revision."]
    call.answer(proof, "\n\n".join(parts), ok=not proof["findings"])


def _outcome(result: Challenge) -> str:
    return (
        f"The challenger waits. {result.run.waiting_reason}"
        if result.is_active and result.run
        else result.output
    )


def _describe(finding: ChallengerFinding) -> str:
    heading = f"#{finding.pk} {finding.label}, {finding.state}: {' '.join(finding.claim.split())}"
    details = {"Reason": finding.dismissal_reason}
    if finding.is_open:
        details = {
            "Not seen": finding.problem,
            "The request says": finding.quote,
            finding.test: finding.source,
            "Without the change": finding.output_before,
            "With the change": finding.output,
        }
    blocks = [
        f"  {name}:\n{textwrap.indent(text.rstrip(), ' ' * 4)}" for name, text in details.items() if text
    ]
    return "\n".join([heading, *blocks])
