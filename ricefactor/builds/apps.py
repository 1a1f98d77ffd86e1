"""App configuration."""

from importlib import import_module

from django.apps import AppConfig


class BuildsConfig(AppConfig):
    name = "ricefactor.builds"

    def ready(self) -> None:
        import_module(f"{self.name}.receivers")
