"""Carrying approved changes out: into a working tree, through a merge queue, or as a pull request."""
