"""App configuration."""

from importlib import import_module

from django.apps import AppConfig


class ArtifactsConfig(AppConfig):
    name = "ricefactor.artifacts"

    def ready(self) -> None:
        import_module(f"{self.name}.receivers")
