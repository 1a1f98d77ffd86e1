from importlib import import_module

from django.apps import AppConfig


class OpsConfig(AppConfig):
    name = "ricefactor.ops"

    def ready(self) -> None:
        import_module("ricefactor.ops.checks")
