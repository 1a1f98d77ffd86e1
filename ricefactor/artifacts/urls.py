"""Page routes for artifacts."""

from django.urls import path

from ricefactor.artifacts.views import files, proposing, review, steps

app_name = "artifacts"
urlpatterns = [
    path("artifacts/new/", proposing.new, name="new"),
    path("artifacts/<str:pk>/", review.review, name="review"),
    path("artifacts/<str:pk>/lines/", review.lines, name="lines"),
    path("artifacts/<str:pk>/file/", files.file, name="file"),
    path("artifacts/<str:pk>/amend/", steps.amend, name="amend"),
    path("artifacts/<str:pk>/change.diff", review.download, name="download"),
    path("artifacts/<str:pk>/revise/", proposing.revise, name="revise"),
    path("artifacts/<str:pk>/approve-and-apply/", steps.approve_and_apply, name="approve_and_apply"),
    path("artifacts/<str:pk>/run/", steps.run, name="run"),
    path("artifacts/<str:pk>/prepare/", steps.prepare_again, name="prepare"),
    path("artifacts/<str:pk>/withdraw/", steps.withdraw, name="withdraw"),
    path("artifacts/<str:pk>/describe/", steps.describe, name="describe"),
    path("artifacts/<str:pk>/image/", review.image, name="image"),
    path("artifacts/<str:pk>/undo/", steps.undo, name="undo"),
]
