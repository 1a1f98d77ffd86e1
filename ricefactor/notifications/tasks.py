"""The periodic work of notifications."""

from ricefactor.notifications.conf import advertise_email
from ricefactor.notifications.outbox import forget_old, send_due
from ricefactor.runs.jobs import periodic

periodic(seconds=2)(send_due)
periodic(seconds=60)(advertise_email)
periodic(seconds=3600)(forget_old)
