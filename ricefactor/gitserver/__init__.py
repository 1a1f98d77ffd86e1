"""Git over HTTP: agents clone from us and propose by pushing, and reviewers fetch proposals."""
