"""One module for each kind of model: ``kind = "function"`` is defined in ``function.py``."""
