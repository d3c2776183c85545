"""Exact search among rank lists."""
