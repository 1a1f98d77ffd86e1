"""What the calls of models have cost, and the monthly budgets that limit it."""
