"""Proposals, the decisions on them, and the policy that says when a proposal is approved."""
