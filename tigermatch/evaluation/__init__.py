"""How well models find known couples: metrics and protocols."""
