"""Page routes for the merge queues."""

from django.urls import path

from ricefactor.landing import views

app_name = "landing"
urlpatterns = [path("queue/", views.queue_page, name="queue")]
