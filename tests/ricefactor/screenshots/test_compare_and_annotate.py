from tests.ricefactor.mcp.conftest import call, connect

__all__ = ["call", "connect"]


def test_a_diff_against_a_baseline_or_any_other_shot(api, shoot, agent, teammate):
    before, after = shoot("Total 10"), shoot("Total 99")
    assert api(agent).post(f"/screenshots/{before.key}/baseline", name="cart").status_code == 403
    api(teammate).post(f"/screenshots/{before.key}/baseline", name="cart")

    by_name = api(agent).get(f"/screenshots/{after.key}/diff", against="cart").json()
    lenient = api(agent).get(f"/screenshots/{after.key}/diff", against=before.key, threshold=0.5).json()

    assert (by_name["passed"], lenient["passed"]) == (False, True)
    assert len(by_name["regions"]) == 1
    assert by_name["regions"][0]["x"] > 100
    assert api(agent).get(f"/screenshots/{after.key}/diff", against="other").status_code == 404


def test_a_new_baseline_replaces_the_one_of_its_name(signed_in, shoot):
    first, second = shoot("a"), shoot("b")
    for shot in (first, second):
        signed_in.post(f"/screenshots/{shot.key}/baseline/", {"name": "home"})

    assert (first.baselines.count(), second.baselines.count()) == (0, 1)
    assert "No change" in signed_in.get("/screenshots/compare/", {"before": "home", "after": second.key}).text
    signed_in.post(f"/screenshots/{second.key}/baseline/", {"remove": second.baselines.get().pk})
    assert not second.baselines.exists()


def test_notes_lie_within_the_image_and_only_their_author_removes_them(api, signed_in, shoot, agent):
    shot = shoot()
    path, area = f"/screenshots/{shot.key}", {"x": 390, "y": 0, "width": 10, "height": 10}
    assert api(agent).post(f"{path}/annotations", **{**area, "width": 11}, text="wide").status_code == 422
    note = api(agent).post(f"{path}/annotations", **area, text="<b>Cut off</b>").json()

    assert "&lt;b&gt;Cut off" in signed_in.get(f"{path}/").text
    assert signed_in.post(f"{path}/annotate/", {"remove": note["id"]}).status_code == 403

    signed_in.post(f"{path}/annotate/", {**area, "text": "Mine"})
    signed_in.post(f"{path}/annotate/", {"remove": shot.annotations.get(text="Mine").pk})
    assert [kept.text for kept in shot.annotations.all()] == ["<b>Cut off</b>"]


def test_a_baseline_is_listed_and_replaced_only_when_asked(signed_in, shoot, outsider):
    first, second = shoot("a"), shoot("b")
    for shot in (first, second):
        reply = signed_in.post(
            f"/screenshots/{shot.key}/baseline/", {"name": "<home>", "replace": "no"}, follow=True
        )

    assert "Tick Replace to change it" in reply.text
    listed = signed_in.get("/screenshots/baselines/").text
    assert f'href="{first.get_absolute_url()}">&lt;home&gt;' in listed
    assert "Plans that compare with it will fail" in listed
    signed_in.force_login(outsider, "django.contrib.auth.backends.ModelBackend")
    assert "No baselines yet" in signed_in.get("/screenshots/baselines/").text


def test_an_agent_sees_the_screenshot_that_a_comment_links_to(call, shoot, pending):
    link = f"http://localhost{shoot().get_absolute_url()}"

    parts = call.result("view_change", id=str(pending.pk), screenshot=link).content

    assert [part.type for part in parts] == ["text", "image"]
