"""Trained models and their file format."""
