"""The app's periodic work. `Challenges` registers its own job."""

from ricefactor.challenges.evidence import start_due_challenges
from ricefactor.runs.jobs import periodic

periodic(seconds=10)(start_due_challenges)  # A process may die between a check's end and the start.
