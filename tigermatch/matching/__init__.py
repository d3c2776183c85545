"""The solvers, and the audit of what they give."""
