"""Learns models from couples and factors from likes, and evaluates them."""
