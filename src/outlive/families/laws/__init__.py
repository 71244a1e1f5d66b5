"""Standardised error laws. Most families are one of these on a transformed time scale."""
