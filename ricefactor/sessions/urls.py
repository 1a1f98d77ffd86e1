"""Page routes for browser sessions."""

from django.urls import path

from ricefactor.sessions import views

app_name = "sessions"
urlpatterns = [
    path("sessions/", views.session_list, name="list"),
    path("sessions/<str:pk>/", views.session_page, name="detail"),
    path("sessions/<str:pk>/steps/<int:number>/dom.txt", views.step_dom, name="dom"),
    path("sessions/<str:pk>/recordings/<str:kind>", views.recording, name="recording"),
    path("sessions/<str:pk>/close/", views.close, name="close"),
    path("sessions/<str:pk>/plan/", views.save_as_plan, name="save_as_plan"),
]
