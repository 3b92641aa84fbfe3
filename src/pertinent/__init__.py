"""Unfold, fit, diagnose and validate measurements with correlated uncertainties."""

__version__ = "0.1.0"
