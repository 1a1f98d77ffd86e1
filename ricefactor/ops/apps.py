"""What happens once as the application starts. This is the last of our apps."""

from importlib import import_module

from django.apps import AppConfig

#: The modules that register signal receivers or system checks when they are imported.
_RECEIVERS = (
    "approvals.policy",
    "approvals.turns.upkeep",
    "landing.own_requests",
    "landing.branches",
    "checks.project_files",
    "builds.receivers",
    "challenges.in_tasks",
    "forges.answering",
    "forges.replies",
    "forges.missed",
    "forges.proposals",
    "forges.offering",
    "forges.issue_receivers",
    "forges.posting",
    "checks.retention",
    "checks.detecting",
    "sessions.recording",
    "sessions.checks",
    "inbox.opening",
    "history.mirror",
    "people.leaving",
    "notifications.receivers",
    "notifications.doctor",
    "ops.checks",
)


class OpsConfig(AppConfig):
    name = "ricefactor.ops"

    def ready(self) -> None:
        import_module("ricefactor.approvals.rulebook").rules()  # Refuses to start with incomplete rules.
        for name in _RECEIVERS:
            import_module(f"ricefactor.{name}")
