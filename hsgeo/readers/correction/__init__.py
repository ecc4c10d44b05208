"""Atmospheric and geometric correction."""
