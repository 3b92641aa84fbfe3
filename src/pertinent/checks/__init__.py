"""Checks that need only arrays and core types."""
