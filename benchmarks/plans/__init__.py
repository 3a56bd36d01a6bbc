"""Plans: what XLA's GPU compiler makes of a function, found on a machine that needs no GPU.

Every module of this package that has a function `cases()` adds those to `python -m benchmarks --plan`.
"""
