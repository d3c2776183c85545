"""What a real round adds to a matching: its history, its exceptions and its repairs."""
