"""What the dashboard shows of a build."""

from ricefactor.approvals.actions import approve
from ricefactor.builds.actions import request_build
from ricefactor.builds.models import Build
from tests.support.recipes import CODE, code, write_recipe

HOSTILE = "<script>alert(1)</script>"


def test_a_build_started_from_the_page_shows_its_evidence_as_text(
    client, teammate, outsider, recipes, scripted
):
    write_recipe(recipes, "twice", requirements=f"- **FR-1**: MUST keep `{HOSTILE}` and {HOSTILE}\n")
    write_recipe(recipes, "user", ["twice"])
    scripted.play(
        {"user/test_generator": {"say": {"give_up": HOSTILE}}},
        implementer=code(f"{CODE}\n\nTAG = {HOSTILE!r}  # noqa: E501\n"),
    )
    client.force_login(teammate)
    assert "No tasks yet" in client.get("/builds/").text
    assert "no such folder" in client.post("/builds/", {"repository": "greeter", "path": "typo"}).text

    failed = client.post("/builds/", {"repository": "greeter", "path": "recipes"}, follow=True).text

    build = Build.objects.get()
    built = client.get(build.get_absolute_url(), {"recipe": "twice"}).text
    review = client.get(build.result.get_absolute_url()).text
    round_url = build.rounds.get(role="implementer").get_absolute_url()
    one_round = client.get(round_url).text
    assert "gave up" in failed and "Resume" in failed and 'class="graph-edge"' in failed
    assert "Completeness" in built
    for page in (built, review):
        assert "test_it.py::test_double" in page and "Suppression" in page and "no held-out tests" in page
    assert "not in this diff" in review
    assert "Your role: implementer" in one_round and "src/twice/__init__.py" in one_round
    assert HOSTILE not in failed + built + review + one_round
    client.force_login(outsider)
    assert client.get(round_url).status_code == 404


def test_a_waiting_build_shows_the_recipes_that_would_be_approved(client, teammate, agent, repo, recipes):
    build = request_build(agent, repo, "recipes")
    client.force_login(teammate)

    page = client.get(build.get_absolute_url()).text

    assert "MUST double a number" in page and build.digest in page
    assert "mutants = 0" in page
    assert "Build recipes" in client.get("/").text


def test_an_approved_plan_is_implemented_from_its_page(client, teammate, propose, scripted):
    payload = {"target": "maths.py", "steps": ["Double"], "related_tests": []}
    plan = propose({"artifact_type": "ImplementationPlan", "artifact_version": "1.0", "payload": payload})
    url = f"{plan.get_absolute_url()}implement/"
    scripted.play(implementer={"write": {"$target": CODE}})
    client.force_login(teammate)
    assert "not approved" in client.post(url, follow=True).text
    approve(teammate, plan, plan.digest)
    assert url in client.get(plan.get_absolute_url()).text

    assert "Review the diff" in client.post(url, follow=True).text
    assert Build.objects.get().result.revision.files == ["maths.py"]
