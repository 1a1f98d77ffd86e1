"""Webhooks, their delivery history, and people's email choices in the Django admin."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from ricefactor.dashboard.admin import ReadOnlyAdmin, acting_user
from ricefactor.dashboard.views import reporting
from ricefactor.lib.errors import Refusal
from ricefactor.notifications import actions
from ricefactor.notifications.forms import WebhookForm
from ricefactor.notifications.models import Delivery, EmailPreference, Topic, Webhook


@admin.register(Webhook)
class WebhookAdmin(admin.ModelAdmin[Webhook]):
    """Every change goes through an action, so that it is audited."""

    form = WebhookForm
    list_display = ["name", "repository", "is_active", "history"]
    fieldsets = [
        (None, {"fields": ["name", "url", "repository", "is_active"]}),
        ("Post when", {"fields": [*Topic.values]}),
    ]
    actions = ["send_test", "replace_secret"]

    def get_fieldsets(self, request: HttpRequest, obj: Webhook | None = None) -> Any:
        return (
            [*self.fieldsets, ("Deliveries", {"fields": ["signing_secret", "history"]})]
            if obj
            else self.fieldsets
        )

    def get_readonly_fields(self, request: HttpRequest, obj: Webhook | None = None) -> list[str]:
        return ["signing_secret", "history"]

    def save_model(self, request: HttpRequest, obj: Webhook, form: Any, change: bool) -> None:
        actions.save_webhook(acting_user(request), obj)

    def delete_model(self, request: HttpRequest, obj: Webhook) -> None:
        actions.remove_webhook(acting_user(request), obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Webhook]) -> None:
        for webhook in queryset:
            actions.remove_webhook(acting_user(request), webhook)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Allow deleting a webhook with its deliveries, although the admin cannot delete those one by one."""
        return [str(webhook) for webhook in objs], {"webhooks": len(objs)}, set(), []

    @admin.display(description="Signing secret")
    def signing_secret(self, webhook: Webhook) -> str:
        """The secret, or what to do if it can no longer be decrypted."""
        try:
            return webhook.secret
        except Refusal:
            return "It was saved under another secret key. Choose “Replace the signing secret” in the list."

    @admin.display(description="Last delivery")
    def history(self, webhook: Webhook) -> str:
        """The newest outcome, as a link to them all."""
        last = webhook.last_delivery
        if last is None:
            return "None yet"
        url = reverse("admin:notifications_delivery_changelist")
        text = f"{last.get_status_display()}: {last.outcome}"
        return format_html('<a href="{}?webhook__id__exact={}">{}</a>', url, webhook.pk, text)

    @admin.action(description="Send a test message")
    def send_test(self, request: HttpRequest, webhooks: QuerySet[Webhook]) -> None:
        for webhook in webhooks:
            with reporting(request, f"The test was accepted by {webhook}."):
                actions.send_test(acting_user(request), webhook)

    @admin.action(description="Replace the signing secret")
    def replace_secret(self, request: HttpRequest, webhooks: QuerySet[Webhook]) -> None:
        for webhook in webhooks:
            with reporting(request, f"Give the new secret of {webhook} to its receiver."):
                actions.replace_secret(acting_user(request), webhook)


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    """The outbox and its history."""

    list_display = ["created_at", "event", "destination", "status", "attempts", "outcome", "next_attempt_at"]
    list_filter = ["status", "webhook"]
    list_select_related = ["webhook", "recipient"]
    ordering = ["-created_at"]
    actions = ["send_again"]

    @admin.action(description="Send again")
    def send_again(self, request: HttpRequest, deliveries: QuerySet[Delivery]) -> None:
        with reporting(request, "They are being sent again."):
            actions.send_again(acting_user(request), list(deliveries))


@admin.register(EmailPreference)
class EmailPreferenceAdmin(ReadOnlyAdmin):
    """People choose for themselves, on the Notifications page."""

    list_display = ["user", *Topic.values]
