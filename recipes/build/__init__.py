"""The build loop, from recipes to one change. It never writes to the user's repository."""
