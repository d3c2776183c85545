"""The scoring models, one to a file."""
