"""A file for each side, read as one table with a column for the side."""
