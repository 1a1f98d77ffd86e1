"""Page routes for Insights."""

from django.urls import path

from ricefactor.insights import views

app_name = "insights"
urlpatterns = [
    path("insights/", views.page, name="page"),
    path("insights/changes/", views.change_list, name="changes"),
    path("insights/waits/", views.wait_list, name="waits"),
    path("insights/charges/", views.charge_list, name="charges"),
]
