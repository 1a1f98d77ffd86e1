"""Jobs and their logs. The row is the truth; a Celery message is only a wake-up."""
