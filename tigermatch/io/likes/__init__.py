"""Reads logs of likes, and factors."""
