"""The public functions, and the order of their steps."""
