"""Reads a table of any format as columns of text."""
