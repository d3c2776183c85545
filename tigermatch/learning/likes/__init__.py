"""Fits factors to a log of likes."""
