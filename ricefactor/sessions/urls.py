"""Page routes for browser sessions."""

from django.urls import path

from ricefactor.sessions import access_views, live_views, views

app_name = "sessions"
urlpatterns = [
    path("sessions/", views.session_list, name="list"),
    path("sessions/access/", access_views.access_page, name="access"),
    path("sessions/access/<str:kind>/", access_views.change_access, name="change_access"),
    path("artifacts/<str:pk>/try/", live_views.try_app, name="try"),
    path("sessions/<str:pk>/control/", live_views.control, name="control"),
    path("sessions/<str:pk>/go/", live_views.go, name="go"),
    path("sessions/<str:pk>/walkthrough/", live_views.save_walkthrough, name="walkthrough"),
    path("sessions/<str:pk>/note/", live_views.send_note, name="note"),
    path("sessions/<str:pk>/downloads/<int:number>", views.download, name="download"),
    path("sessions/<str:pk>/", views.session_page, name="detail"),
    path("sessions/<str:pk>/steps/<int:number>/dom.txt", views.step_dom, name="dom"),
    path("sessions/<str:pk>/recordings/<str:kind>", views.recording, name="recording"),
    path("sessions/<str:pk>/close/", views.close, name="close"),
    path("sessions/<str:pk>/plan/", views.save_as_plan, name="save_as_plan"),
]
