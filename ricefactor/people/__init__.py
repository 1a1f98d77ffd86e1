"""The pages where people sign in, and manage accounts and tokens."""
