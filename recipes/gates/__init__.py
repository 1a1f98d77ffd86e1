"""The tools that judge generated code. They run in the sandbox, on a copy, with our settings only."""
