"""The index of rank lists."""
