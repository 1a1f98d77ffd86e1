from importlib import import_module

from django.apps import AppConfig
from django.core import checks


class NotificationsConfig(AppConfig):
    name = "ricefactor.notifications"

    def ready(self) -> None:
        import_module(f"{self.name}.receivers")
        checks.register(import_module(f"{self.name}.doctor").check_email, "ricefactor")
