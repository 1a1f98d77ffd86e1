"""Try a change before anyone approves it: run commands, and serve the app, on a sandboxed scratch copy."""
