"""The browser executor: isolated Playwright sessions that reach only the hosts they name.

Start from `manager.SessionManager` for interactive sessions, or `replay.run_plan` for a BrowserPlan.
Nothing is imported here, so that reading a plan or finding a browser does not load Playwright.
"""
