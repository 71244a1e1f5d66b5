"""Patient-level data rebuilt from a published curve. Start at `rebuild.py`."""
