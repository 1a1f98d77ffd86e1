"""The fault harness. `python -m tests.faults` runs the full form, and test_short_form.py a few of each."""
