"""A repository is registered once, however its address is spelled."""

from executor.repositories import Credentials, parse_address
from ricefactor.approvals.actions import approve
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.repos import doctor
from ricefactor.repos.actions import add_repository, register, repository_at
from ricefactor.repos.models import Repository
from ricefactor.repos.remotes import add_remote, change_remote
from tests.ricefactor.remotes.conftest import subjects
from tests.support.refusals import refused
from tests.support.repos import PATCH, git, make_repository
from tests.support.sshd import Sshd
from tests.support.team import make_origin

SHOP = "https://git.example.com/team/shop.git"


def test_spellings_of_one_address():
    spellings = [
        "https://git.example.com/team/shop",
        "https://git.example.com/team/shop.git/",
        "https://git.example.com/team/shop/.git",
        "HTTPS://GIT.Example.com./Team/Shop.GIT",
        "https://git.example.com:443//team/./x/../%73hop.git",
        "http://someone@git.example.com:80/team/shop.git",
        "git@git.example.com:team/shop.git",
        "git.example.com:/team/shop",
        "ssh://git@git.example.com:22/team/shop.git",
        "git://git.example.com/team/shop.git",
    ]
    assert {parse_address(each) for each in spellings} == {parse_address(SHOP)}
    assert parse_address("ssh://git@ssh.github.com:443/a/b") == parse_address("https://github.com/a/b")
    assert parse_address("git@[::1]:a/b") == parse_address("ssh://[::1]/a/b")


def test_addresses_that_differ():
    changes = [("team", "fork"), ("shop", "shop2"), ("//git.", "//other."), (".com", ".com:8443")]
    assert len({parse_address(SHOP), *(parse_address(SHOP.replace(*each)) for each in changes)}) == 5


def test_no_spelling_of_a_path_adds_it_again(owner, repo, origin, tmp_path):
    (tmp_path / "link").symlink_to(origin)
    other = add_remote(owner, "other", str(make_origin(tmp_path / "other")))
    short = str(origin).removesuffix(".git")
    for place in (origin, f"{origin}/", short, f"file://{short}", tmp_path / "link", f"{origin}/refs/.."):
        with refused("REPOSITORY_EXISTS", "as greeter"):
            add_remote(owner, "", str(place), branch="release")
        with refused("REPOSITORY_EXISTS", "as greeter"):
            change_remote(owner, other, url=str(place))
    assert Repository.objects.count() == 2


def test_a_copy_is_another_repository(owner, repo, origin):
    git(origin.parent, "clone", "-q", "--bare", origin, "Origin.git")
    assert register(owner, "fork", str(origin.parent / "Origin.git")) != repo


def test_an_alias_in_gits_settings_does_not_add_it_again(owner, repo, origin, monkeypatch):
    rewrite = {"COUNT": "1", "KEY_0": f"url.{origin}.insteadOf", "VALUE_0": "localhost:shop"}
    for name, value in rewrite.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    with refused("REPOSITORY_EXISTS", "as greeter"):
        add_remote(owner, "again", "localhost:shop")


def test_ssh_to_this_machine_does_not_add_it_again(owner, repo, origin):
    with Sshd() as sshd, refused("REPOSITORY_EXISTS", "as greeter"):
        add_remote(owner, "again", sshd.url(origin), credentials=Credentials(ssh_key=sshd.key))


def test_a_working_tree_is_registered_once(owner, tmp_path):
    shop = add_repository(owner, "shop", make_repository(tmp_path / "shop"))
    git(shop.root, "worktree", "add", "-q", tmp_path / "linked")
    (tmp_path / "link").symlink_to(shop.root)
    for place in (tmp_path / "link", tmp_path / "linked", f"file://{shop.root}", f"file://{shop.root}/.git"):
        with refused("REPOSITORY_EXISTS", "as shop"):
            register(owner, "again", str(place))
    assert repository_at(owner, tmp_path / "linked/tests") == shop


def test_nothing_lands_through_a_duplicate_from_an_earlier_release(
    owner, teammate, repo, origin, land, signed_in
):
    copy = Repository.objects.create(name="copy", url=str(origin), branch="main")
    copy.members.add(teammate)
    artifact = submit(teammate, copy, Submission(patch=PATCH.encode()))
    approve(teammate, artifact, artifact.review_digest)

    with refused("DUPLICATE_REPOSITORY", "same repository as greeter"):
        land(artifact)
    assert subjects(origin) == []
    assert [finding.ok for finding in doctor.findings()] == [False, True]
    assert "the same repository as greeter" in signed_in.get(f"/repositories/{copy.pk}/").text
    change_remote(owner, repo, credentials=Credentials("someone", "a new token"))
