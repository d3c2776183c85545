"""Reads rank lists."""
