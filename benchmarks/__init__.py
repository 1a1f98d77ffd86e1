"""Speed and memory targets. Run one with `python -m benchmarks.NAME`."""
