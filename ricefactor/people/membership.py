"""Applying the rules of single sign-on to the accounts that joined through it.

A user whom the rules no longer admit is deactivated, which ends every kind of access.
"""

from collections.abc import Iterable

from django.db import transaction

from executor.text import lines_of
from ricefactor.accounts.actions import set_role_and_activity, update_user
from ricefactor.accounts.models import Role, User
from ricefactor.audit.actions import record
from ricefactor.lib.db import advisory_lock
from ricefactor.lib.errors import Refusal
from ricefactor.people.models import Identity, Provider


def role_for(provider: Provider, matches: Iterable[str]) -> Role | None:
    """Return the highest role that one of these matches earns, or None."""
    admins, everyone = _rules(provider)
    if admins.intersection(matches):
        return Role.ADMIN
    return Role.REVIEWER if everyone.intersection(matches) else None


def follow_rules(actor: User | None, provider: Provider, identity: Identity) -> None:
    """Deactivate, reactivate or change the role of the identity's account, as the rules now say.

    An admin's deactivation always stays. A role that an admin set stays until the rules give a different one.
    """
    user, earned = identity.user, _earned_role(provider, identity)
    role, is_active = user.role, user.is_active
    if earned is None:
        identity.suspended, is_active = identity.suspended or is_active, False
    else:
        identity.suspended, is_active = False, identity.suspended or is_active
        # If the rules gave no role before, do not promote: an admin may have demoted this user.
        if earned != identity.role and (identity.role or earned == Role.REVIEWER):
            role = earned
        identity.role = earned
    identity.save()
    if (role, is_active) != (user.role, user.is_active):
        why = "by the rules of single sign-on"
        set_role_and_activity(actor, user, role=role, is_active=is_active, why=why)


def follow_new_rules(actor: User, before: Provider, provider: Provider) -> list[User]:
    """Apply changed settings to everyone who joined. Returns those who lost their access by that."""
    narrowed, removed = _admits_fewer(before, provider), []
    for identity in Identity.objects.filter(joined=True).select_related("user"):
        if identity.matches is None and not (narrowed or identity.suspended):
            continue  # We do not know which rule admitted them, but it is still there.
        user, was_active = identity.user, identity.user.is_active
        follow_rules(actor, provider, identity)
        if user == actor and not (user.is_active and user.is_admin):
            raise Refusal(
                "LAST_ADMIN",
                "By what the provider said at your last sign-in, this would end your own access as an admin. "
                "Keep a rule for yourself and sign in again, or have another admin do it.",
            )
        if was_active and not user.is_active:
            removed.append(user)
    return removed


@transaction.atomic
def change_person(
    actor: User, user: User, *, role: str, is_active: bool, all_repositories: bool, make_local: bool = False
) -> None:
    """An admin changes a user by hand. `make_local` frees an account from the rules of single sign-on."""
    actor.require_admin("change users")
    advisory_lock("users")
    if identity := user.identities.filter(joined=True).first():
        reactivating = is_active and User.objects.filter(pk=user.pk, is_active=False).exists()
        if make_local:
            user.confirmed_at, identity.joined = None, False
            user.save(update_fields=["confirmed_at"])
            record(
                "user.made_local",
                actor,
                f"{user} is now a local account",
                subject=user,
            )
        elif reactivating and _earned_role(Provider.objects.get(), identity) is None:
            raise Refusal(
                "NOT_ADMITTED",
                f"No rule of single sign-on admits {user}, by what the provider said at their last sign-in. "
                "Add a rule, have them try to sign in again, or make this a local account.",
            )
        identity.suspended = False
        identity.save()
    update_user(actor, user, role=role, is_active=is_active, all_repositories=all_repositories)


def _earned_role(provider: Provider, identity: Identity) -> Role | None:
    if not provider.is_active or provider.issuer != identity.issuer:
        return None
    return role_for(provider, identity.matches or ["*"])


def _admits_fewer(before: Provider, after: Provider) -> bool:
    """Whether the change could take access or a role away from anyone."""
    if not after.is_active or after.issuer != before.issuer:
        return True
    return any(old - new for old, new in zip(_rules(before), _rules(after), strict=True))


def _rules(provider: Provider) -> tuple[set[str], set[str]]:
    """Return the rules for admins, and all rules."""
    admins = set(lines_of(provider.admins.lower()))
    return admins, admins.union(lines_of(provider.reviewers.lower()))
