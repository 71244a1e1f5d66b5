"""Curves joined into the states of a decision model."""
