from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from ricefactor.repos.actions import add_repository, repository_at
from tests.support.refusals import refused
from tests.support.repos import make_repository


def test_an_admin_registers_through_the_api(api, owner, teammate, tmp_path):
    body = {"name": "shop", "path": str(make_repository(tmp_path / "shop"))}

    assert api(teammate).post("/repos", **body).status_code == 403
    assert api(owner).post("/repos", **body).json() == body
    assert api(owner).post("/repos", **body).json() == body


@pytest.mark.parametrize("path", ["relative", "{}/missing", "{}", "{}/greeter/tests", "/a\0b"])
def test_only_the_top_of_a_working_tree_will_do(api, owner, repo, tmp_path, path):
    assert api(owner).post("/repos", name="other", path=path.format(tmp_path)).status_code == 422


def test_names_and_paths_are_unique(owner, repo, tmp_path):
    with refused("REPOSITORY_EXISTS"):
        add_repository(owner, "again", repo.path)
    with refused("REPOSITORY_EXISTS"):
        add_repository(owner, repo.name, make_repository(tmp_path / "other"))


def test_first_use_picks_a_free_name(owner, repo, tmp_path):
    namesake = make_repository(tmp_path / "elsewhere/greeter")

    assert repository_at(owner, repo.root / "tests") == repo
    assert repository_at(owner, namesake).name == "greeter-2"


def test_the_data_folder_must_be_outside(owner, settings, tmp_path):
    root = make_repository(tmp_path / "dotfiles")
    settings.RICEFACTOR_HOME = root / "data"

    with refused("HOME_IN_REPOSITORY"):
        add_repository(owner, "dotfiles", root)


def test_a_path_that_is_not_utf8_is_refused_by_name(owner, tmp_path):
    with refused("INVALID_REQUEST", "not UTF-8"):
        repository_at(owner, make_repository(tmp_path / "caf\udce9"))


def test_first_uses_at_the_same_moment_register_it_once(owner, tmp_path):
    root, start = make_repository(tmp_path / "shop"), Barrier(4)

    def use(_):
        start.wait()
        try:
            return repository_at(owner, root).name
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(use, range(4))) == {"shop"}


def test_the_dashboard_removes_one_and_adding_it_again_revives_no_approval(client, owner, repo, approved):
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    address = f"/repositories/{repo.pk}/remove/"
    assert address in client.get(f"/repositories/{repo.pk}/").text

    assert "Removed greeter" in client.post(address, follow=True).text

    assert client.post(address).status_code == 404
    again = add_repository(owner, "greeter", repo.path)
    approved.refresh_from_db()
    assert (approved.status, again.proposals.count()) == ("rejected", 0)
