"""Page routes for runs."""

from django.urls import path

from ricefactor.runs import views

app_name = "runs"
urlpatterns = [
    path("runs/", views.run_list, name="list"),
    path("runs/<str:pk>/", views.run_page, name="detail"),
    path("runs/<str:pk>/log.txt", views.download_log, name="log"),
    path("runs/<str:pk>/cancel/", views.cancel, name="cancel"),
]
