"""Insights: figures about proposals, proof, waiting and cost, and the rows behind each."""
