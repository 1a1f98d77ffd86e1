"""The Notifications page."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from ricefactor.dashboard.views import PageRequest, posted, reporting
from ricefactor.notifications import actions
from ricefactor.notifications.conf import email_is_on, sends_email
from ricefactor.notifications.forms import EmailForm
from ricefactor.notifications.models import EmailPreference, Webhook
from ricefactor.notifications.undelivered import people_with_undelivered_mail


def preferences(request: PageRequest) -> HttpResponse:
    """Choose one's own email, try it, and see what was not delivered. Admins also see the webhooks."""
    user = request.user
    chosen = EmailPreference.objects.filter(user=user).first()
    form = EmailForm(posted(request), instance=chosen, initial={"email": user.email})
    if form.is_valid():
        actions.choose_email(user, form.cleaned_data["email"], form.instance)
        if "test" in request.POST:
            with reporting(request, f"Saved, and sent a test to {user.email}."):
                actions.send_test(user)
        else:
            messages.success(request, "Saved.")
        return redirect("notifications:preferences")
    context = {
        "form": form,
        "email_is_on": email_is_on(),
        "undelivered": people_with_undelivered_mail(user),
        "can_test": sends_email(),
        "webhooks": Webhook.objects.select_related("repository") if user.is_admin else (),
    }
    return render(request, "notifications/preferences.html", context)
