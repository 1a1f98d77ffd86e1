"""The email that the mail server has not accepted, for the Notifications page."""

from django.db.models import Count, Max, OuterRef, Q, QuerySet, Subquery

from ricefactor.accounts.models import User
from ricefactor.notifications.models import Delivery


def people_with_undelivered_mail(viewer: User) -> QuerySet[User]:
    """Return the people whose mail was not accepted: all of them for an admin, and else only the viewer.

    Each has the newest `cause` and its `failed_at`, the counts `retrying` and `given_up`, and `accepted_at`,
    the time of the newest message that the mail server accepted.
    """
    status = Delivery.Status
    retrying = Q(deliveries__status=status.PENDING, deliveries__outcome__gt="")
    given_up = Q(deliveries__status=status.FAILED)
    failures = Delivery.objects.filter(status__in=[status.PENDING, status.FAILED]).exclude(outcome="")
    newest = failures.filter(recipient=OuterRef("pk")).order_by("-created_at")
    people = User.objects.all() if viewer.is_admin else User.objects.filter(pk=viewer.pk)
    return (
        people.filter(pk__in=failures.values("recipient"))
        .annotate(
            cause=Subquery(newest.values("outcome")[:1]),
            failed_at=Max("deliveries__created_at", filter=retrying | given_up),
            retrying=Count("deliveries", filter=retrying),
            given_up=Count("deliveries", filter=given_up),
            accepted_at=Max("deliveries__created_at", filter=Q(deliveries__status=status.DELIVERED)),
        )
        .order_by("-failed_at")
    )
