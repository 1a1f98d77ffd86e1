"""How processes reach each other: Celery tasks, calls that wait for a reply, and wake-ups."""
