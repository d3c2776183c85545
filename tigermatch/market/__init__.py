"""Likes, their factors, and the equilibrium that spreads attention."""
