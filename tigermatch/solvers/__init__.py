"""Matchings, and their audit."""
