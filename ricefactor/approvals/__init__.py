"""What waits for a decision, the decisions, and the policy that weighs them."""
