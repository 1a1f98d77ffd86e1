"""Jobs and their logs. The database holds each run's state; a Celery message only says to look there."""
