"""People, the kinds of evidence about them, the look-up of ids, and results."""
