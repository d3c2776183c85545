"""From users' files and tables to checked data."""
