"""Page routes for budgets."""

from django.urls import path

from ricefactor.spending import views

app_name = "spending"
urlpatterns = [path("budgets/", views.budgets, name="budgets")]
