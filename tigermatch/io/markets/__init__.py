"""Reads preference lists, scored pairs and utilities."""
