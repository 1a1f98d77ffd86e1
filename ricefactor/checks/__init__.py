"""Proof for reviewers: checks, before-and-after screenshots, and flags on diffs that weaken tests."""
