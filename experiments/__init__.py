"""One short module per paper or study."""
