"""Reading what an OpenID Connect provider says about a person, with the differences between providers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from executor.text import storable

GOOGLE_ISSUER = "https://accounts.google.com"
#: Google's own mail domains. Their accounts belong to no organisation, so they have no `hd` claim.
_GMAIL = ("gmail.com", "googlemail.com")
#: The claims that say whether `email` is verified. Microsoft Entra sends only the second.
_VERIFICATION = ("email_verified", "xms_edov")

Claims = Mapping[str, Any]


@dataclass(frozen=True)
class Profile:
    """A person as the provider has just described them."""

    subject: str
    username: str
    #: In lower case. Empty unless the provider has verified it.
    address: str
    # Every admission rule that would match this person, in lower case.
    matches: list[str]
    # Reasons why an expected rule may not match. They are shown if the person is refused.
    doubts: list[str]


def read_profile(issuer: str, id_token: Claims, userinfo: Claims) -> Profile:
    """Combine the ID token with userinfo. Okta has `email_verified` only there, and GitLab `groups`."""
    claims = {**userinfo, **id_token}
    address = _verified_address(id_token, userinfo)
    groups = {*_groups(id_token), *_groups(userinfo)}
    matches, doubts = {"*", *(f"group:{group}" for group in groups)}, []
    if address:
        matches.add(address)
        domain = address.rpartition("@")[2]
        if _belongs_to(domain, issuer, claims):
            matches.add(f"@{domain}")
        else:
            doubts.append(f"It is not managed by the Google Workspace of {domain}.")
    else:
        doubts.append("The provider sent no verified address (email_verified, or xms_edov for Entra).")
    if "groups" in claims.get("_claim_names", ()):
        doubts.append("It is in too many groups for the provider to list them.")
    subject = storable(str(id_token["sub"]))
    username = str(claims.get("preferred_username") or address or subject)
    return Profile(subject, username, address, sorted(matches), doubts)


def states_verification(claims: Claims) -> bool:
    """Whether the claims hold an address and say if it is verified."""
    return "email" in claims and any(name in claims for name in _VERIFICATION)


def _verified_address(id_token: Claims, userinfo: Claims) -> str:
    """Return the address if it is verified. Both facts must come from the same set of claims."""
    claims = id_token if states_verification(id_token) else {"email": id_token.get("email"), **userinfo}
    stated = [str(claims[name]).lower() for name in _VERIFICATION if name in claims]
    address = storable(str(claims.get("email") or "")).lower()
    verified = stated and all(value in ("true", "1") for value in stated)
    # Without a local part, an address would read as the rule for its whole domain.
    return address if verified and "@" in address[1:] and not address.startswith(("@", "group:")) else ""


def _belongs_to(domain: str, issuer: str, claims: Claims) -> bool:
    """A private Google account can have a company's address. Only `hd` shows that the company manages it."""
    if "hd" in claims:
        return str(claims["hd"]).lower() == domain
    return issuer != GOOGLE_ISSUER or domain in _GMAIL


def _groups(claims: Claims) -> list[str]:
    groups = claims.get("groups")
    listed = groups if isinstance(groups, list) else [groups]
    return [storable(str(group)).lower() for group in listed if isinstance(group, str | int)]
