"""The market equilibrium that spreads attention evenly, and simulations of its effect."""
