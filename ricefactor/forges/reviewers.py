"""What the gate needs to know about people on the forge: authors, linked accounts and path owners."""

from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from executor.forges import Forge
from ricefactor.accounts.models import Role, User
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE, Policy, Proposal
from ricefactor.approvals.standing import Blocks, ForgeFacts, Standing, Unmet
from ricefactor.artifacts.models import Artifact
from ricefactor.forges.accounts import account_for
from ricefactor.forges.models import ForgeAccount, ForgeReview, NamedAccount
from ricefactor.repos.models import Repository

#: How long we wait before we ask again about a login that no account has.
_ASK_AGAIN = timedelta(minutes=10)


def facts_for(proposal: Proposal) -> ForgeFacts:
    """Return what our rows say about the proposal's people. This asks the forge nothing."""
    if not (isinstance(proposal, Artifact) and proposal.repo.is_remote):
        return ForgeFacts()
    named = proposal.repo.named_accounts.exclude(account=None)
    owners = dict(named.values_list("login", "account__user_id"))
    request = proposal.forge_requests.select_related("author").order_by("pk").last()
    people = {
        *proposal.author_ids(),
        *proposal.decisions.filter(voided_at=None).values_list("user", flat=True),
    }
    opener = request.author if request and not request.is_ours else None
    theirs = Q(stand_in__in=people) | Q(user__in=people) | Q(pk=opener.pk if opener else None)
    accounts = list(ForgeAccount.objects.filter(theirs).select_related("stand_in"))
    if not (request or accounts):
        return ForgeFacts(owners=owners)
    links = {each.stand_in_id: each.user_id for each in accounts if each.is_linked}
    unknown = [each for each in accounts if not (each.is_linked or each.is_bot or each.is_separate)]
    author = links.get(proposal.author_id, proposal.author_id)
    # A task's proposal is stored under whoever asked for it, but an agent wrote it.
    is_handwritten = request and request.is_ours and not proposal.builds.exists()
    ignored = ForgeReview.objects.filter(request=request).exclude(ignored_because="").order_by("-pk")
    return ForgeFacts(
        opener=opener.user_id if opener else author if proposal.is_followed else None,
        opener_login=opener.login.lower() if opener and opener in unknown else "",
        proposer=author if is_handwritten else None,
        links=links,
        unlinked_accounts={
            each.stand_in_id: each.name for each in unknown if not _is_stranger(each, proposal.repo)
        },
        unlinked_users=_without_account(people, unknown[0].site) if unknown else {},
        owners=owners,
        ignored=list(dict.fromkeys(ignored.values_list("ignored_because", flat=True))),
    )


def _is_stranger(account: ForgeAccount, repository: Repository) -> bool:
    """A contributor from outside is not taken for one of our users, or each would have to be linked."""
    return account.write_access.filter(repository=repository, can_write=False).exists()


def _without_account(people: set[int], site: str) -> dict[int, str]:
    """Return the names of those of our own people whose account on the forge we would not recognise."""
    own = User.objects.filter(pk__in=people, is_stand_in=False).exclude(role=Role.AGENT)
    unlinked = own.exclude(forge_accounts__site=site).exclude(identities__issuer=site)
    return dict(unlinked.values_list("pk", "username"))


def strangers_need_a_person(standing: Standing) -> Iterator[Unmet]:
    """Auto-approval never covers a pull request that nobody with write access stands behind."""
    artifact = standing.proposal
    if isinstance(artifact, Artifact) and artifact.revision.is_untrusted:
        message = "Its author has no write access, so a person must approve it."
        yield Unmet("UNTRUSTED_AUTHOR", message, Blocks.AUTO_APPROVAL)


def find_owners(repository: Repository, policy: Policy, forge: Forge) -> None:
    """Ask the forge, once, whose each login in the required reviewers is. A step of each poll."""
    rules = policy.required_reviewers.all() if policy.pk else ()
    logins = {login for rule in rules for login in rule.logins}
    known = {row.login: row for row in repository.named_accounts.all()}
    for login, row in known.items():
        if login not in logins or (row.account and row.account.site != forge.site):
            row.delete()
        elif row.account_id or timezone.now() - row.asked_at < _ASK_AGAIN:
            logins.remove(login)
    for login in sorted(logins):
        found = forge.find_account(login)
        answer = {"account": account_for(forge, found) if found else None, "asked_at": timezone.now()}
        with transaction.atomic():
            NamedAccount.objects.update_or_create(repository=repository, login=login, defaults=answer)
            under_review = repository.proposals.filter(status__in=REVIEWABLE)
            for proposal in under_review.order_by("pk") if found else ():
                gate.reconsider(proposal.specific)
