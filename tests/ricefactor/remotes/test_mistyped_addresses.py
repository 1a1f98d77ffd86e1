"""An address that does not work comes back with the one that was probably meant."""

import pytest

from executor.code import ExecutorError
from executor.repositories.hints import address_hint
from ricefactor.repos.actions import register


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("host:8111/team/shop", "https://host:8111/team/shop or http://host:8111/team/shop"),
        ("git.example.com/a/b.git", "https://git.example.com/a/b.git or http://git.example.com/a/b.git"),
        ("git@host:2222/team/shop.git", "ssh://git@host:2222/team/shop.git"),
        ("git@host/team/shop.git", "git@host:team/shop.git"),
        ("ssh://git@host:team/shop.git", "ssh://git@host/team/shop.git"),
        ("https://me:secret@host:team/shop", "https://host/team/shop"),
        ("https:/host/team/shop", "https://host/team/shop"),
        ("https//host/team/shop", "https://host/team/shop"),
        ("me:secret@host/team/shop", "https://host/team/shop"),
        ("https://host:8111/team/shop", ""),
        ("ssh://git@host:2222/team/shop", ""),
        ("git@host:team/shop.git", ""),
        ("/srv/git/shop.git", ""),
        ("projects/shop", ""),
    ],
)
def test_the_guess(typed, meant):
    assert address_hint(typed) == (meant and f"Did you mean {meant}?")


@pytest.mark.parametrize("typed", ["localhost:8111/a/b", "localhost/a/b", "me:secret@localhost:8111/a/b"])
def test_adding_gives_the_hint(owner, typed, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", "false")
    with pytest.raises(ExecutorError, match="Did you mean https://localhost") as raised:
        register(owner, "shop", typed)
    assert "secret" not in str(raised.value)
