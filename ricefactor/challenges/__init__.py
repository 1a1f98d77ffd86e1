"""The challenger: an agent tries to break each change, and the failures that we reproduce become findings."""
