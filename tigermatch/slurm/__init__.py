"""Running a command on Slurm: site profiles, batch scripts and allocations."""
