"""The optimising solvers: the best pairs within capacities, minimums and group limits."""
