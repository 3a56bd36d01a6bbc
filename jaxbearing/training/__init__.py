"""The one training loop, for any Method."""
