"""Renames and moves that update every reference, or refuse."""
