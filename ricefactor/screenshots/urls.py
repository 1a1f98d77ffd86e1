"""Page routes for screenshots."""

from django.urls import path

from ricefactor.screenshots import views

app_name = "screenshots"
urlpatterns = [
    path("screenshots/", views.gallery, name="gallery"),
    path("screenshots/baselines/", views.baseline_list, name="baselines"),
    path("screenshots/compare/", views.comparison, name="compare"),
    path("screenshots/clean-up/", views.clean_up, name="clean_up"),
    path("screenshots/<str:key>/", views.screenshot_page, name="detail"),
    path("screenshots/<str:key>/image", views.image, name="image"),
    path("screenshots/<str:key>/thumbnail", views.thumbnail, name="thumbnail"),
    path("screenshots/<str:key>/annotate/", views.annotate, name="annotate"),
    path("screenshots/<str:key>/baseline/", views.baseline, name="baseline"),
    path("screenshots/<str:key>/delete/", views.delete, name="delete"),
]
