"""Rice Factor: the dashboard, API and command line in front of the engines."""
