"""Drafts a config from an export."""
