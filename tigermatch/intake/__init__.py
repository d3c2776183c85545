"""From users' files to validated arrays."""
