"""App configuration."""

from importlib import import_module

from django.apps import AppConfig


class ChecksConfig(AppConfig):
    name = "ricefactor.checks"

    def ready(self) -> None:
        import_module(f"{self.name}.retention")
