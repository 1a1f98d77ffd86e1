"""The agent loop, and the four kinds of build that run it. None writes to the user's repository."""
