"""One module a command. Each imports its work late, to keep `--help` quick."""
