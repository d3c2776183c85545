"""Erasing one person from stored results. `steps.forget_person` orders the steps."""
