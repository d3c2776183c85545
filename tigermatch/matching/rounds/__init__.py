"""What a round adds to a solver: history, forced pairs, requests, trios and repair."""
