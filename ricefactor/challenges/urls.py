"""Page routes for the challenger."""

from django.urls import path

from ricefactor.challenges import views

app_name = "challenges"
urlpatterns = [
    path("artifacts/<uuid:pk>/challenge/", views.ask, name="ask"),
    path("artifacts/<uuid:pk>/findings/<int:finding>/dismiss/", views.dismiss, name="dismiss"),
    path("artifacts/<uuid:pk>/findings/<int:finding>/add-test/", views.add_test, name="add_test"),
]
