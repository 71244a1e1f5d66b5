"""Estimates and tests that assume no model."""
