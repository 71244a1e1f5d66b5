"""Whether any candidate is adequate, whatever its rank. Start at `check.py`."""
