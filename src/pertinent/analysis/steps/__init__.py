"""One module for each kind of table: ``[fit]`` is the `Step` defined in ``fit.py``."""
