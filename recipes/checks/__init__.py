"""The checks that judge an agent's work: the repository's own, or the built-in ones of a new package.

Both run in the sandbox, on a fresh copy, and tell the agent loop what they found as a `CheckRun`.
"""
