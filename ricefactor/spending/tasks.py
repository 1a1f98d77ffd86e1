"""The app's periodic work."""

from ricefactor.runs.jobs import periodic
from ricefactor.spending.holding import review_holds

periodic(seconds=10)(review_holds)  # Nothing else notices that the month has turned.
