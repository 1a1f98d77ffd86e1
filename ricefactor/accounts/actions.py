"""Creating users, changing their role, and letting people in by link."""

import re
from datetime import timedelta

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from executor.text import storable
from ricefactor.accounts.models import LOCAL_ADMINISTRATOR, Role, SignInLink, User
from ricefactor.accounts.secrets import hash_secret, new_secret
from ricefactor.audit.actions import record
from ricefactor.lib.db import advisory_lock
from ricefactor.lib.errors import Invalid, NotFound, Refusal
from ricefactor.lib.home import site_url

_LONGEST_NAME = 150
_LINKS = {
    SignInLink.Purpose.SIGN_IN: ("/sign-in/link/{}/", timedelta(hours=1)),
    SignInLink.Purpose.INVITATION: ("/invitation/{}/", timedelta(days=7)),
}


def local_administrator() -> User:
    """Return the account that local commands act as. It starts without a password."""
    return User.objects.get_or_create(
        username=LOCAL_ADMINISTRATOR, defaults={"role": Role.ADMIN, "password": "!"}
    )[0]


def find_user(name: str) -> User:
    user = User.objects.filter(username=storable(name)).first()
    if user is None:
        raise NotFound(f"There is no user named {storable(name, 80)}.")
    return user


def username_for(name: str, role: str) -> str:
    """Return the user name for a name as people type it: "Claude Code" gives "claude-code".

    A valid or existing user name is kept. An agent that exists is found in any case.
    """
    name = User.normalize_username(name).strip()
    if not 0 < len(name) <= _LONGEST_NAME:
        raise Invalid("INVALID_USER", f"name: give a name of 1 to {_LONGEST_NAME} characters.")
    if User.objects.filter(username=storable(name)).exists():
        return name
    if not re.fullmatch(r"[\w.@+-]+", name):
        words = re.findall(r"[\w.@+]+", re.sub("['\u2019]", "", name.lower()))
        # A name with no letter or digit, such as an emoji, still gets an account of its own.
        name = "-".join(words)[:_LONGEST_NAME] or f"{role}-{hash_secret(storable(name))[:8]}"
    agents = User.objects.filter(role=Role.AGENT).values_list("username", flat=True)
    alike = [taken for taken in agents if taken.casefold() == name.casefold()]
    return alike[0] if alike and name not in alike else name


@transaction.atomic
def add_user(actor: User | None, name: str, role: str, *, all_repositories: bool, email: str = "") -> User:
    """Create a user, unless the name looks like an existing one. The caller checks the permission."""
    advisory_lock("users")
    folded = User.normalize_username(name).casefold()
    for taken in (*User.objects.values_list("username", flat=True), LOCAL_ADMINISTRATOR):
        if taken.casefold() == folded:
            raise Refusal("USER_EXISTS", f"There is already a user named {taken}. Choose another name.")
    user = User(username=name, role=role, all_repositories=all_repositories, email=email)
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        raise Invalid.from_fields("INVALID_USER", error.message_dict) from None
    user.save()
    record("user.added", actor, f"Added {name} as {role}", subject=user)
    return user


@transaction.atomic
def ensure_user(actor: User, name: str, role: str, *, all_repositories: bool) -> User:
    """The active user of that name and role, created if new. An existing user is never changed."""
    actor.require_admin("add users")
    advisory_lock("users")
    user = User.objects.filter(username=storable(name)).first()
    user = user or add_user(actor, name, role, all_repositories=all_repositories)
    user.require_own("have tokens")
    if user.role != role:
        raise Refusal("ROLE_CONFLICT", f"{name} already exists as {user.role}; choose another name.")
    if not user.is_active:
        raise Refusal("USER_INACTIVE", f"{name} is deactivated; reactivate the account first.")
    return user


@transaction.atomic
def update_user(actor: User, user: User, *, role: str, is_active: bool, all_repositories: bool) -> None:
    """Change a user's role, whether they are active, and whether they have access to all repositories."""
    actor.require_admin("change users")
    if role not in Role.values:
        raise Invalid("INVALID_USER", f"role: choose one of {', '.join(Role.values)}.")
    if user.is_stand_in and (role == Role.ADMIN or all_repositories):
        raise Refusal("STAND_IN", f"{user} only stands in for a forge account. Link that to a user instead.")
    stays_admin = role == Role.ADMIN and is_active
    if not stays_admin and (user == actor or user.username == LOCAL_ADMINISTRATOR):
        raise Refusal("LAST_ADMIN", "You and the local administrator must both remain active admins.")
    was_agent = User.objects.filter(pk=user.pk, role=Role.AGENT).exists()
    if was_agent != (role == Role.AGENT):
        # Otherwise the tokens that an agent holds could start approving.
        raise Refusal("ROLE_CONFLICT", "An agent cannot become a person, nor the reverse; add a new user.")
    user.all_repositories = all_repositories
    user.save(update_fields=["all_repositories"])
    set_role_and_activity(actor, user, role=role, is_active=is_active)


@transaction.atomic
def set_role_and_activity(
    actor: User | None, user: User, *, role: str, is_active: bool, why: str = ""
) -> None:
    """Save and audit a change that the caller has authorised, and expire the links that it invalidates.

    Tokens and approvals need no update, because the user is checked each time they are used.
    """
    user.role, user.is_active = role, is_active
    user.save(update_fields=["role", "is_active", "is_staff", "is_superuser"])
    open_links = SignInLink.objects.filter(used_at=None, expires_at__gt=timezone.now())
    if not is_active:
        User.objects.filter(pk=user.pk).update(times_deactivated=F("times_deactivated") + 1)
        user.refresh_from_db(fields=["times_deactivated"])
        open_links.filter(Q(user=user) | Q(created_by=user)).update(expires_at=timezone.now())
    elif role != Role.ADMIN:
        # An admin saw the links that they made, and could use one to sign in as its user.
        open_links.filter(created_by=user).update(expires_at=timezone.now())
    summary = f"{user} is now {role if is_active else 'deactivated'}{f': {why}' if why else ''}"
    record("user.changed", actor, summary, subject=user, all_repositories=user.all_repositories)


@transaction.atomic
def invite(actor: User, name: str, role: str, *, all_repositories: bool, email: str = "") -> tuple[User, str]:
    """Add a person; returns them and the link at which they set a password."""
    actor.require_admin("add users")
    user = add_user(actor, name, role, all_repositories=all_repositories, email=email)
    return user, create_password_link(actor, user)


@transaction.atomic
def create_password_link(actor: User, user: User) -> str:
    """A link at which `user` sets a password. Earlier ones stop working."""
    actor.require_admin("create password links")
    advisory_lock("users")
    user.links.filter(purpose=SignInLink.Purpose.INVITATION, used_at=None).update(expires_at=timezone.now())
    return _create_link(actor, user, SignInLink.Purpose.INVITATION)


@transaction.atomic
def create_sign_in_link(actor: User, user: User) -> str:
    """A link that signs `user` in once, without a password."""
    actor.require_admin("create sign-in links")
    return _create_link(actor, user, SignInLink.Purpose.SIGN_IN)


def _create_link(actor: User, user: User, purpose: SignInLink.Purpose) -> str:
    user.require_own("sign in")
    if not user.can_review or not user.is_active:
        raise Refusal("CANNOT_SIGN_IN", f"{user} cannot sign in: only active reviewers and admins do.")
    if not user.may_sign_in:
        raise Refusal(
            "CANNOT_SIGN_IN",
            f"{user} joined by single sign-on, and must sign in that way first. "
            "An admin can make the account a local one, under People.",
        )
    path, lifetime = _LINKS[purpose]
    secret = new_secret()
    user.links.create(
        purpose=purpose,
        secret_hash=hash_secret(secret),
        created_by=actor,
        expires_at=timezone.now() + lifetime,
    )
    record("link.created", actor, f"{purpose.label} link for {user}", subject=user)
    return site_url(path.format(secret))


def find_link(secret: str, purpose: SignInLink.Purpose) -> SignInLink:
    """The link with this secret, if it can still be used."""
    link = SignInLink.objects.filter(
        secret_hash=hash_secret(secret),
        purpose=purpose,
        used_at=None,
        expires_at__gt=timezone.now(),
    ).first()
    if link is None or not link.user.may_sign_in:
        raise _link_unusable()
    return link


@transaction.atomic
def use_sign_in_link(secret: str) -> User:
    """Mark a sign-in link as used and return its user. The caller starts the session."""
    return _mark_used(find_link(secret, SignInLink.Purpose.SIGN_IN))


@transaction.atomic
def accept_invitation(secret: str, password: str) -> User:
    """Mark an invitation as used, set the password and return the user. The caller starts the session."""
    user = _mark_used(find_link(secret, SignInLink.Purpose.INVITATION))
    set_password(user, password)
    return user


@transaction.atomic
def set_password(user: User, password: str) -> None:
    """Set the password that a person has chosen, and void their open invitations."""
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid("WEAK_PASSWORD", " ".join(error.messages)) from None
    user.set_password(password)
    user.save(update_fields=["password"])
    user.links.filter(purpose=SignInLink.Purpose.INVITATION, used_at=None).update(used_at=timezone.now())
    record("user.password_set", user, f"{user} set a password", subject=user)


def _mark_used(link: SignInLink) -> User:
    if not SignInLink.objects.filter(pk=link.pk, used_at=None).update(used_at=timezone.now()):
        raise _link_unusable()
    record("link.used", link.user, f"{link} was used", subject=link.user)
    return link.user


def _link_unusable() -> Refusal:
    return NotFound("This link was already used or has expired. `rice-factor login-link` prints a new one.")
