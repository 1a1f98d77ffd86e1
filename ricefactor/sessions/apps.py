from django.apps import AppConfig


class SessionsConfig(AppConfig):
    name = "ricefactor.sessions"
    label = "browser"  # Django's own app has the label "sessions".
    verbose_name = "Browser sessions"
