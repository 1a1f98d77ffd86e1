"""What an approval and an apply require, in one place. `approvals.gate` follows it, and fails closed."""

from ricefactor.approvals import gate, requirements
from ricefactor.approvals.rulebook import Kind, Rulebook
from ricefactor.artifacts import amending, requirements as changes, running, staleness
from ricefactor.artifacts.models import Artifact
from ricefactor.builds import actions as builds, tasking
from ricefactor.builds.models import Build
from ricefactor.checks import checking, flags, landing_walks, results, scheduling
from ricefactor.sessions import lifecycle, plans
from ricefactor.sessions.models import SessionRequest


def _nothing(*_: object) -> None:
    """For a kind of proposal that has nothing to do at that moment."""


RULES = Rulebook(
    submission=[plans.plan_can_run],
    evidence=[flags.examine, amending.flag_undone_edits, plans.note_missing_grants, scheduling.queue_all],
    described=[flags.examine_words],
    checks=results.summarize,
    approval=[
        changes.flags_need_a_person,
        results.checks_must_pass,
        requirements.no_objections,
        requirements.required_reviewers,
        requirements.enough_approvals,
    ],
    start=[
        gate.require_approved,
        gate.require_not_started,
        changes.repository_is_no_duplicate,
        changes.dependencies_are_met,
    ],
    landing=[
        changes.refactors_give_the_same_diff,
        checking.required_checks_pass,
        landing_walks.required_walkthroughs_pass,
    ],
    kinds={
        Artifact: Kind(
            refresh=staleness.refresh_staleness,
            approved=running.apply_if_policy_says,
            recall=running.recall,
            ended=scheduling.call_off,
            sent_back=tasking.wake,
        ),
        Build: Kind(
            refresh=builds.refresh_staleness,
            approved=builds.start_approved,
            recall=_nothing,
            ended=_nothing,
            sent_back=_nothing,
        ),
        SessionRequest: Kind(
            refresh=_nothing,
            approved=lifecycle.grant,
            recall=_nothing,
            ended=lifecycle.turn_down,
            sent_back=lifecycle.send_back,
        ),
    },
)
