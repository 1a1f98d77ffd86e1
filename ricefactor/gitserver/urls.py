"""Git's smart HTTP protocol."""

from django.urls import re_path

from ricefactor.gitserver import views

app_name = "git"
_REPOSITORY = r"^git/(?P<name>[^/]+)\.git/"
urlpatterns = [
    re_path(_REPOSITORY + "info/refs$", views.advertise),
    re_path(_REPOSITORY + "git-upload-pack$", views.upload),
    re_path(_REPOSITORY + "git-receive-pack$", views.receive),
]
