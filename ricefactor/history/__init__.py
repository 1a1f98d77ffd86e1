"""Reading the audit trail: its pages and routes, its copy in a repository, and verifying both."""
