"""Building blocks with a fast CPU lowering and lax's own elsewhere."""
