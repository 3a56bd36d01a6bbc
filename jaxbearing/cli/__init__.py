"""The commands: their options and their printing, and nothing else."""
