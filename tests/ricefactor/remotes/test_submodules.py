"""Checks see a remote's submodules, and only the target branch says where those are fetched from."""

from dataclasses import replace

import pytest

from executor.code import Change, FileState
from executor.code.files import SUBMODULE
from executor.repositories import Credentials, Remote
from executor.repositories.submodules import Submodule, SubmoduleError, clone_for, resolve_url
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.checks.models import Environment
from tests.support.repos import git, make_repository
from tests.support.team import setting


def entry(name, url):
    return f'[submodule "{name}"]\n\tpath = {name}\n\turl = {url}\n'


def commit(root, files=(), **links):
    """Commit these files, and submodules at these commits."""
    for name, text in dict(files).items():
        (root / name).write_text(text)
        git(root, "add", name)
    for name, at in links.items():
        git(root, "update-index", "--add", "--cacheinfo", f"160000,{at},{name}")
    git(root, "commit", "-q", "--allow-empty", "-m", "Change")
    return git(root, "rev-parse", "HEAD").strip()


@pytest.fixture
def library(tmp_path, colleague):
    """The branch has the submodule lib, which has the submodule deep. Returns lib's recorded commit."""
    deep = commit(make_repository(tmp_path / "deep", {"deep.txt": "deep\n"}))
    lib = make_repository(tmp_path / "lib", {"version": "one\n", ".gitmodules": entry("deep", "../deep")})
    recorded = commit(lib, deep=deep)
    commit(colleague.root, {".gitmodules": entry("lib", "../lib")}, lib=recorded)
    colleague.git("push", "-q")
    return recorded


@pytest.fixture
def tried(agent, repo):
    """Propose new states of paths, each as (before, after), and return the check's result."""

    def tried(**paths):
        before, after = ({path: sides[at] for path, sides in paths.items()} for at in (0, 1))
        artifact = submit(agent, repo, Submission(change=Change.between(before, after)))
        return artifact.check_results.get()

    return tried


def link(at):
    return FileState(at.encode(), SUBMODULE)


def test_checks_and_their_set_up_see_the_recorded_commits(library, check, edit, tried, repo, tmp_path):
    newer = commit(tmp_path / "lib", {"version": "two\n"})
    git(tmp_path / "lib", "update-ref", "refs/pull/1/head", newer)
    git(tmp_path / "lib", "reset", "-q", "--hard", library)
    setup = "git submodule update --init --recursive && cp lib/version installed"
    Environment.objects.update_or_create(repository=repo, defaults={"setup_command": setup})
    check("cat installed lib/version lib/deep/deep.txt")
    moved = tried(lib=(link(library), link(newer)))
    assert (moved.status, moved.output.split()) == ("passed", ["one", "two", "deep"])

    (tmp_path / "lib").rename(tmp_path / "gone")  # What was fetched once is cached.
    assert edit(setting(1)).check_results.get().output.split() == ["one", "one", "deep"]


def test_what_cannot_be_fetched_or_has_not_landed_is_not_run(library, check, tried, tmp_path):
    check("true")
    private = commit(make_repository(tmp_path / "private", {"key": "not for agents\n"}))
    listed = entry("lib", "../lib")

    def modules(text):
        return {".gitmodules": (FileState(listed.encode()), FileState(text.encode()))}

    nested = commit(tmp_path / "lib", {".gitmodules": entry("deep", "../private")}, deep=private)
    for cause, paths in [
        ("has no commit", {"lib": (link(library), link(private)), **modules(entry("lib", "../private"))}),
        ("has no commit", {"lib": (link(library), link(nested))}),
        ("not on the target", {"new": (None, link(private)), **modules(listed + entry("new", "../private"))}),
    ]:
        result = tried(**paths)
        assert (result.outcome, result.why_not_run) == ("not_run", "a submodule could not be fetched")
        assert cause in result.output


@pytest.mark.parametrize(
    "parent", ["https://git.example/team/shop.git", "git@git.example:team/shop.git/", "git.example:shop"]
)
def test_relative_addresses_resolve_as_in_git(tmp_path, parent):
    root = make_repository(tmp_path / "shop", {"a": ""})
    git(root, "remote", "add", "origin", parent)
    urls = {"a1": "../lib.git", "a2": "./lib/", **({"a3": "../../other/lib"} if "team" in parent else {})}
    commit(root, {".gitmodules": "".join(map(entry, urls, urls.values()))}, **dict.fromkeys(urls, "1" * 40))
    git(root, "submodule", "init")
    for name, url in urls.items():
        assert resolve_url(parent, url) == git(root, "config", f"submodule.{name}.url").strip()


def test_credentials_stay_with_the_remotes_host(tmp_path):
    top = Remote("https://git.example/team/shop.git", tmp_path / "1.git", credentials=Credentials("u", "t"))
    lib = Submodule("lib", "lib", "", "", False)

    def password(url, parent=top):
        return clone_for(top, parent, lib._replace(url=url)).credentials.password

    assert password("../lib.git") == password("https://git.example/other/lib") == "t"
    assert password("../lib", replace(top, url="https://other.example/x/y")) == ""
    for url in ("https://other.example/lib", "https://git.example:8443/lib", "http://git.example/lib"):
        assert password(url) == ""
    for url in (str(tmp_path), f"file://{tmp_path}"):
        with pytest.raises(SubmoduleError, match="path on this machine"):
            password(url)
