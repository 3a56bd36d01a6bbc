"""Side-by-side timings against peer libraries."""
