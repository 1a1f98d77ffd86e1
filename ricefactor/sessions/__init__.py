"""Browser sessions behind approval: interactive ones, and those that run a BrowserPlan."""
