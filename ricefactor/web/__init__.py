"""HTTP and WebSocket plumbing that the apps share."""
