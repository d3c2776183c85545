"""The version of tigermatch."""

__version__ = "0.3.0"
