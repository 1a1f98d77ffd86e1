from importlib import import_module

from django.apps import AppConfig


class SessionsConfig(AppConfig):
    name = "ricefactor.sessions"
    label = "browser"  # Django's own app has the label "sessions".
    verbose_name = "Browser sessions"

    def ready(self) -> None:
        import_module(f"{self.name}.recording")
        import_module(f"{self.name}.checks")
