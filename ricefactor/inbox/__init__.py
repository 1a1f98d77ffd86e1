"""The inbox: what needs a person, and deciding several proposals at once."""
