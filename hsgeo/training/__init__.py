"""Fit recipes to samples, and score them on held-out samples."""
