"""The README's first change for a team: a real Gitea, three agents with git, and a reviewer in a browser."""

from playwright.sync_api import expect, sync_playwright

from tests.ricefactor.pages.site import launch
from tests.support.gitea import gitea
from tests.support.installation import eventually
from tests.support.repos import git
from tests.support.team import Clone, setting


def test_three_agents_change_one_file_and_each_is_approved_once(installation, origin, tmp_path):
    account = gitea().new_user()
    hosted = account.repository(empty=True)
    git(origin, "push", "-q", hosted.url_for(account), "main")
    installation.up()
    installation.json("repo", "add", hosted.url, "--name", "shop", "--token-file", "-", input=account.token)

    proposals = []
    for number in range(3):
        token = installation.token(f"agent-{number}", "agent")
        clone = Clone(
            f"{installation.url}/git/shop.git".replace("://", f"://x:{token}@"), tmp_path / str(number)
        )
        large = (
            {f"data{number}.txt": "".join(f"{hash((number, n))}\n" for n in range(150_000))}
            if number == 2
            else {}
        )
        clone.commit(f"Turn on {number}", large, **setting(number))
        proposals.append(clone.propose())

    with sync_playwright() as playwright:
        page = launch(playwright).new_page()
        page.goto(installation.sign_in_link)
        for proposal in proposals:
            page.goto(f"{installation.url}/artifacts/{proposal}/")
            page.get_by_role("button", name="Approve and land").click(timeout=60_000)
        page.goto(f"{installation.url}/queue/")
        expect(page.get_by_text("Landed", exact=True)).to_have_count(3, timeout=60_000)

    eventually(lambda: len(hosted.api("GET", "/commits")) == 4)
    titles = [commit["commit"]["message"].partition("\n")[0] for commit in hosted.api("GET", "/commits")]
    assert titles == ["Turn on 2", "Turn on 1", "Turn on 0", "Start"]
    assert account.token not in installation.output()
