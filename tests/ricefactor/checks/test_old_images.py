"""Clean-up removes before and after screenshots, except those that a decision needs or rests on."""

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from executor.browser.config import CleanupConfig
from ricefactor.approvals.actions import approve, reject
from ricefactor.artifacts.actions import Submission, revise
from ricefactor.checks.reports import ComparedStep, Report, Side
from ricefactor.screenshots.actions import clean_up
from tests.support.repos import new_file_patch

IMAGE = f"{'a' * 24}.png"


@pytest.fixture
def pictured(propose, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "screenshots"

    def make(title, **fields):
        artifact = propose(new_file_patch(title), title=title)
        side = Side(image=IMAGE, width=1, height=1)
        report = Report(steps=[ComparedStep(title="Open", before=side, after=side)])
        earlier_format = report.model_dump(mode="json", exclude={"images_removed"})
        fields = {"report": earlier_format, "status": "passed", **fields}
        comparison = artifact.comparisons.create(name=title, digest=artifact.digest, **fields)
        default_storage.save(comparison.image_path(IMAGE), ContentFile(b"image"))
        return artifact, comparison

    return make


def test_only_what_no_decision_needs_is_removed(pictured, teammate, agent, as_user, settings):
    made = {title: pictured(title) for title in ("waiting", "approved", "voided", "revised", "rejected")}
    made["rerun"] = pictured("rerun", current=False, report=Report().model_dump(mode="json"))
    made["cut-short"] = pictured("cut-short", current=False, status="failed", report={})
    made["running"] = pictured("running", current=False, status="running", report={})
    for artifact, _ in (made["approved"], made["voided"]):
        approve(teammate, artifact, artifact.digest)
    for artifact, _ in (made["voided"], made["revised"]):
        revise(agent, artifact, Submission(patch=new_file_patch("other").encode()))
    rejected = made["rejected"][0]
    reject(teammate, rejected, "No")

    def kept():
        return {title for title, (_, one) in made.items() if default_storage.exists(one.image_path(IMAGE))}

    clean_up(None, CleanupConfig())
    assert kept() == set(made)

    for _ in range(2):
        clean_up(None, CleanupConfig(max_age=0))
        assert kept() == {"waiting", "approved", "voided", "running"}
    assert len(list((settings.MEDIA_ROOT / "comparisons").iterdir())) == 4
    page = as_user(teammate).get(rejected.get_absolute_url()).text
    assert "Clean-up has removed this screenshot" in page
    assert IMAGE not in page
