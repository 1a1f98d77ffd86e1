"""How often the main routes ask the database, whatever the number of rows."""

import pytest

from ricefactor.runs.dispatch import run_inline
from ricefactor.runs.execution import execute
from ricefactor.runs.models import Run
from tests.support.repos import PATCH, new_file_patch


@pytest.fixture
def within(django_assert_max_num_queries, propose):
    for number in range(12):
        propose(new_file_patch(f"{number}.txt"))
    return django_assert_max_num_queries


def test_one_patch_from_proposal_to_commit(within, api, teammate):
    client = api(teammate)
    client.get("/repos")
    run_inline(False)
    with within(33):
        made = client.post("/artifacts", repo="greeter", patch=PATCH).json()
    with within(25):
        client.post(f"/artifacts/{made['id']}/approve", digest=made["digest"])
    with within(21):
        client.post(f"/artifacts/{made['id']}/runs", mode="apply", commit=True)
    run = Run.objects.get(kind="apply")
    with within(44):
        execute(run)
    assert run.status == "success"


@pytest.mark.parametrize(
    ("path", "budget"), [("/", 22), ("/artifacts/{}/", 35), ("/audit/", 7), ("/runs/", 6), ("/queue/", 9)]
)
def test_pages(within, signed_in, pending, path, budget):
    with within(budget):
        assert signed_in.get(path.format(pending.pk)).status_code == 200


@pytest.mark.parametrize(
    ("path", "budget"), [("/artifacts", 4), ("/artifacts/{}", 12), ("/proposals", 5), ("/audit", 4)]
)
def test_the_api(within, api, teammate, pending, path, budget):
    client = api(teammate)
    with within(budget):
        assert client.get(path.format(pending.pk)).status_code == 200
