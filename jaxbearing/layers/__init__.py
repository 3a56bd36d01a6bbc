"""Building blocks of the networks, each lowered in the way that suits the platform."""
