"""Reads the export of a questionnaire."""
