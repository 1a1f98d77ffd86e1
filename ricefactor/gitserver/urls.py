"""Git's smart HTTP protocol, and the API of Git LFS."""

from django.urls import re_path

from ricefactor.gitserver import lfs, views

app_name = "git"
_REPOSITORY = r"^git/(?P<name>[^/]+)\.git/"
urlpatterns = [
    re_path(_REPOSITORY + "info/refs$", views.advertise),
    re_path(_REPOSITORY + "git-upload-pack$", views.upload),
    re_path(_REPOSITORY + "git-receive-pack$", views.receive),
    re_path(_REPOSITORY + "info/lfs/objects/batch$", lfs.batch),
    re_path(
        _REPOSITORY + "info/lfs/objects/(?P<oid>[0-9a-f]{64})/(?P<size>[0-9]{1,18})$",
        lfs.transfer,
        name="lfs-object",
    ),
]
