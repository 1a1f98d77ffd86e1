"""App configuration."""

from django.apps import AppConfig


class ScreenshotsConfig(AppConfig):
    name = "ricefactor.screenshots"
