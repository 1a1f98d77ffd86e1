"""`--demo` has a queue."""

from ricefactor import demo
from ricefactor.approvals.actions import approve
from ricefactor.artifacts.models import Artifact
from ricefactor.demo import team
from tests.ricefactor.remotes.conftest import subjects
from tests.support.sandbox import needs_sandbox


@needs_sandbox
def test_three_changes_land_and_three_more_take_one_approval_each(owner, settings, tmp_path, monkeypatch):
    settings.RICEFACTOR_HOME = tmp_path
    monkeypatch.setattr(demo, "PROPOSALS", {})
    for _ in range(2):
        demo.create_demo(owner)
        team.create_team_demo(owner)
    origin = tmp_path / "demo" / f"{team.NAME}.git"
    assert subjects(origin) == list(team.QUEUED)
    for artifact in Artifact.objects.filter(status="pending").order_by("created_at"):
        approve(owner, artifact, artifact.digest)
    assert subjects(origin) == [*team.QUEUED, *team.WAITING]
