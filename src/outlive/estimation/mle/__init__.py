"""Maximum likelihood. Start at `fit.py`."""
