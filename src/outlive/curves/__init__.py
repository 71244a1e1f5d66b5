"""Curves with their draws. Every prediction and adjustment is written here, once."""
