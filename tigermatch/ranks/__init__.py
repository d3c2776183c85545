"""Exact search among rank lists: the Cascading Metric Tree, and a scan."""
