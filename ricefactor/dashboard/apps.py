"""Registers the app, for its template tags."""

from django.apps import AppConfig


class DashboardConfig(AppConfig):
    """It has no models."""

    name = "ricefactor.dashboard"
