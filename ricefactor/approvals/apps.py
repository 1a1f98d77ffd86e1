"""App configuration."""

from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "ricefactor.approvals"
