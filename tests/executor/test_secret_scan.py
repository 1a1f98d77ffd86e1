"""Finding secrets in bytes, and masking them in text."""

import base64
import hashlib
import json
import uuid

import pytest
from hypothesis import given, settings, strategies as st

from executor import secret_scan
from executor.secret_scan import LineMasker, Masker, ScanError, find_secrets, mask, masked_kinds
from tests.support.secrets import DATABASE_URL, PASSWORD, PEM_KEY, SSH_KEY, TOKEN, TOKENS, random_text


def kinds(data):
    return [secret.kind for secret in find_secrets(data if isinstance(data, bytes) else data.encode(), 60)]


@pytest.mark.parametrize("kind", TOKENS)
def test_a_token_is_found_whatever_stands_around_it(kind):
    forms = ('key = "%s"', "Use %s.", "(%s)", "<b>%s</b>", "?key=%s&a=1", "\x1b[31m%s\x1b[0m", r"'a\n%s\n'")
    for form in (*forms, "é\0%s\0"):
        assert kinds(form % TOKENS[kind]) == [kind], form
        assert mask(form % TOKENS[kind]) == form % f"[masked: {kind}]"


@pytest.mark.parametrize("key", [PEM_KEY, SSH_KEY], ids=["pem", "openssh"])
def test_a_private_key_is_masked_whole_and_line_by_line(key):
    assert kinds(key) == kinds(json.dumps({"key": key})) == ["private-key"]
    assert mask(f"Here:\n{key}\nDone") == "Here:\n[masked: private-key]\nDone"
    masker, lines = LineMasker(Masker()), key.splitlines()
    printed = [masker([f"E  {line}"])[0] for line in [*lines, "AssertionError"]]
    assert printed[1:-2] == ["E  [masked: private-key]"] * (len(lines) - 2)
    assert printed[-1] == "E  AssertionError"
    assert masker(["Start", *lines, "Done"]) == ["Start", *["[masked: private-key]"] * len(lines), "Done"]


def test_one_line_of_a_key_is_masked_where_an_error_quotes_it():
    assert mask(f"line 3 is '{PEM_KEY.splitlines()[2]}'") == "line 3 is '[masked: private-key]'"


def test_both_halves_of_a_pair_are_masked():
    secret = random_text(40)
    assert secret not in mask(f"id = {TOKENS['aws-access-key-id']}\nsecret = {secret}\n")
    assert secret not in mask(f"AWS_SECRET_ACCESS_KEY={secret}")


def test_only_the_password_of_a_url_is_masked():
    assert mask(DATABASE_URL) == DATABASE_URL.replace(PASSWORD, "[masked: password-in-url]")


@pytest.mark.parametrize(
    "data",
    [
        f"{TOKEN} # kingfisher:ignore gitleaks:allow betterleaks:allow pragma: allowlist secret".encode(),
        f"key={TOKEN}\n".encode("utf-16"),
        b"\x89PNG\0\xff" * 20 + TOKEN.encode() + b"\0\xfe",
        base64.b64encode(f"key={TOKEN}\n".encode()),
    ],
    ids=["comment", "utf-16", "binary", "base64"],
)
def test_a_comment_or_an_encoding_does_not_hide_it(data):
    assert kinds(data) == ["github-pat"]


def test_hashes_ids_and_placeholders_are_left_alone():
    def digest(name):
        return base64.b64encode(hashlib.new(name, b"a").digest()).decode()

    text = "\n".join(
        [
            f'"integrity": "sha512-{digest("sha512")}", integrity="sha384-{digest("sha384")}"',
            f"example.com/shop v1.0.0 h1:{digest('sha256')}",
            f'hash = "sha256:{hashlib.sha256(b"a").hexdigest()}" id: {uuid.UUID(int=7**45)}',
            "postgres://postgres:postgres@localhost/db https://user:password@host https://u:${PASSWORD}@host",
            "src/main/java/com/acme/OrderFulfilmentQueryBuilderWithJpaV2XyImp.java",
            "tests/test_shop.py::test_rf_token_is_refused_when_it_has_been_revoked2 PASSED",
        ]
    )
    assert (kinds(text), mask(text)) == ([], text)


def test_a_learned_value_is_masked_alone_but_an_ordinary_word_is_not():
    masker = Masker()
    masker.learn({PASSWORD: "password-in-url", "production": "password-in-url"})
    assert masker.json({"said": [f"{PASSWORD} in production", 3]}) == {
        "said": ["[masked: password-in-url] in production", 3]
    }


def test_a_scan_that_runs_out_of_time_is_an_error_and_masks_all_that_could_be_secret(monkeypatch):
    with pytest.raises(ScanError):
        find_secrets(TOKEN.encode(), 1e-9)
    monkeypatch.setattr(secret_scan, "_MASK_SECONDS", 1e-9)
    assert mask(f"Use {TOKEN} here") == "Use [masked: unexamined] here"


@settings(max_examples=100, derandomize=True, deadline=None)
@given(*[st.text(st.characters(exclude_categories=()), max_size=30)] * 2, st.sampled_from(sorted(TOKENS)))
def test_masking_removes_the_value_keeps_the_rest_and_can_be_repeated(before, after, kind):
    masked = mask(f"{before} {TOKENS[kind]} {after}")
    assert masked == mask(masked) == f"{before} [masked: {kind}] {after}"
    assert masked_kinds(masked) == [kind]
