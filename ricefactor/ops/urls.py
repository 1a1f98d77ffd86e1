"""Page routes for operators."""

from django.urls import path

from ricefactor.ops import views

app_name = "ops"
urlpatterns = [
    path("workers/", views.workers, name="workers"),
    path("readyz", views.readiness),
    path("metrics", views.metrics, name="metrics"),
]
