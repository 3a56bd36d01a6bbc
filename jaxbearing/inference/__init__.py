"""From raw windows to answers: the one forward function, the trained model, and its storage."""
