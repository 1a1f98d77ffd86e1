from importlib import import_module

from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "ricefactor.approvals"

    def ready(self) -> None:
        import_module(f"{self.name}.rulebook").rules()
        import_module(f"{self.name}.policy")
