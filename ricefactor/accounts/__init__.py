"""People and agents: roles, tokens and sign-in links."""
