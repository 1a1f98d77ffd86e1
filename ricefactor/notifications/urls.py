"""Page routes for notifications."""

from django.urls import path

from ricefactor.notifications import views

app_name = "notifications"
urlpatterns = [path("notifications/", views.preferences, name="preferences")]
