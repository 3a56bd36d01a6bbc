"""A verdict from the bearing's physics, with no training. It uses NumPy alone, so it starts at once."""
