"""The hash-chained record of everything that was done or refused."""
