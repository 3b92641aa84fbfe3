"""Verbs that take a result."""
