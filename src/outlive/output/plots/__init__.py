"""Plots. Importing anything here loads Matplotlib."""
