"""TFDS builders and parsers for the public bearing datasets."""
