"""What an approval and an apply require, in one place. `approvals.gate` follows it, and fails closed."""

from ricefactor.accounts.models import User
from ricefactor.approvals import gate, requirements
from ricefactor.approvals.rulebook import Kind, Rulebook
from ricefactor.approvals.turns import keeping
from ricefactor.artifacts import amending, requirements as changes, running
from ricefactor.artifacts.models import Artifact
from ricefactor.builds import actions as builds, agents, paying, tasking, turns as build_turns
from ricefactor.builds.models import Build
from ricefactor.challenges import evidence as challenges, in_tasks
from ricefactor.checks import (
    auto_approval,
    check_evidence,
    evidence,
    file_evidence,
    flags,
    planting_evidence,
    project_files,
    results,
    rewritten,
    turns as change_turns,
    walkthrough_evidence,
)
from ricefactor.forges import ci, issue_text, merging, polling, reviewers, steps
from ricefactor.gitserver import rewinds
from ricefactor.landing import actions as landings, follow, requirements as queued
from ricefactor.sessions import lifecycle, plans, turns as session_turns
from ricefactor.sessions.models import SessionRequest


def _end_change(artifact: Artifact, actor: User | None) -> None:
    evidence.cancel_all(artifact, actor)
    tasking.stop_agents(artifact, actor)
    merging.publish_soon(artifact, actor)


RULES = Rulebook(
    submission=[plans.plan_can_run],
    prepared=[
        flags.examine,
        amending.flag_undone_edits,
        rewinds.keep_flag,
        plans.note_missing_grants,
        project_files.examine,
        evidence.queue_all,
        follow.follow_revision,
        merging.publish_soon,
    ],
    evidence=[
        check_evidence.Checks(),
        rewritten.RewrittenTests(),
        walkthrough_evidence.Walkthroughs(),
        file_evidence.ProjectFileChanges(),
        planting_evidence.Plantings(),
        challenges.Challenges(),
    ],
    described=[flags.examine_words],
    checks=results.summarize,
    forge_facts=reviewers.facts_for,
    ci=ci.results_of,
    approval=[
        changes.flags_need_a_person,
        reviewers.strangers_need_a_person,
        changes.pull_request_is_as_read,
        results.checks_must_pass,
        rewritten.rewritten_tests_need_a_person,
        auto_approval.evidence_is_shown,
        ci.required_ci_must_pass,
        challenges.findings_are_settled,
        requirements.no_objections,
        requirements.required_reviewers,
        requirements.enough_approvals,
    ],
    keep_turn=keeping.keep,
    start=[
        gate.require_approved,
        gate.require_not_started,
        changes.repository_is_no_duplicate,
        changes.pull_request_is_no_draft,
        changes.dependencies_are_met,
    ],
    request_landing=landings.request,
    before_merge=[
        queued.is_still_approved,
        queued.again(changes.repository_is_no_duplicate),
        queued.parent_lands_first,
        queued.merge_adds_only_listed_commits,
    ],
    after_merge=[queued.path_rules_hold, queued.large_files_are_sound, file_evidence.stays_readable],
    landing=[
        changes.refactors_give_the_same_diff,
        evidence.passes_on_what_lands,
    ],
    challenge_work=in_tasks.challenge_work,
    policy=[agents.issue_agent_exists, challenges.challenger_exists],
    read_issues=issue_text.read_named_issues,
    sync_request=merging.sync_request,
    poll_forge=polling.poll,
    request_steps=steps.REQUEST_STEPS,
    repository_steps=steps.REPOSITORY_STEPS,
    kinds={
        Artifact: Kind(
            turn=change_turns.turn_of,
            refresh=follow.refresh_staleness,
            approved=running.apply_if_policy_says,
            recall=landings.cancel,
            ended=_end_change,
            sent_back=tasking.wake,
        ),
        Build: Kind(
            turn=build_turns.turn_of,
            refresh=builds.refresh_staleness,
            approved=builds.start_approved,
            commenting=paying.require_may_write,
            reserved_for=paying.key_holder,
        ),
        SessionRequest: Kind(
            turn=session_turns.turn_of,
            approved=lifecycle.grant,
            ended=lifecycle.turn_down,
            sent_back=lifecycle.send_back,
        ),
    },
)
