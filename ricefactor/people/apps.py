from importlib import import_module

from django.apps import AppConfig


class PeopleConfig(AppConfig):
    name = "ricefactor.people"

    def ready(self) -> None:
        import_module(f"{self.name}.leaving")
