"""The forms that only a CPU runs."""
