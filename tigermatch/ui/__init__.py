"""The page for organisers. It writes a config, runs the commands, and shows their results."""
