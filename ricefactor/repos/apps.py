"""App configuration."""

from django.apps import AppConfig


class ReposConfig(AppConfig):
    name = "ricefactor.repos"
