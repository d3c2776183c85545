"""Rank lists from tables, PrefLib files and Python objects, to the arrays of `lists`."""
