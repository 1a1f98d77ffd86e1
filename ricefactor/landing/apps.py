"""App configuration."""

from importlib import import_module

from django.apps import AppConfig


class LandingConfig(AppConfig):
    name = "ricefactor.landing"

    def ready(self) -> None:
        import_module(f"{self.name}.targets.pull_request")
