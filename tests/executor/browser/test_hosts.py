import pytest

from executor.browser.hosts import HostPattern, HostPolicy, uncovered


@pytest.mark.parametrize(
    ("pattern", "url", "allowed"),
    [
        ("shop.test", "https://SHOP.test./cart", True),
        ("shop.test", "http://shop.test:8080/", False),
        ("shop.test", "https://www.shop.test/", False),
        ("https://shop.test/", "http://shop.test/", False),
        ("*.shop.test", "wss://a.b.shop.test/", True),
        ("*.shop.test", "https://evilshop.test/", False),
        ("shop.test:*", "http://shop.test:9/", True),
        ("shop.test", "http://shop.test@other.test/", False),
        ("shop.test", "http://other.test\\@shop.test/", False),
        ("shop.test", "ftp://shop.test/", False),
        ("shop.test", "http://shop.test:port/", False),
        ("[0:0::1]:80", "http://[::1]/", True),
        ("bücher.test", "http://xn--bcher-kva.test/", True),
    ],
)
def test_what_a_pattern_allows(pattern, url, allowed):
    assert HostPolicy([pattern]).allows_url(url) is allowed


@pytest.mark.parametrize(
    "text", ["", "*", "*.", "*:*", "a b", "shop.test/path", "a:0", "a:70000", "file:///x"]
)
def test_what_is_not_a_host(text):
    with pytest.raises(ValueError, match=r"not a host|no valid port"):
        HostPattern.parse(text)


def test_a_request_is_covered_only_by_patterns_at_least_as_wide():
    wanted = ["a.shop.test:443", "*.shop.test", "shop.test", "localhost:*", "localhost:80"]

    assert uncovered(wanted, ["*.shop.test", "localhost:80"]) == ["shop.test", "localhost:*"]


def test_resolved_addresses_are_judged_too():
    policy = HostPolicy(["shop.test:*"], forbidden=["localhost:8000"])

    assert policy.allows_address("shop.test", "127.0.0.1", 8001)
    assert not policy.allows_address("shop.test", "::ffff:127.0.0.2", 8000)
    assert not policy.allows_address("shop.test", "fe80::1", 80)
