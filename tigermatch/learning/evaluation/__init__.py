"""Judges models by how well they find known couples."""
