"""Datasets, their views, and the layouts of their labels."""
