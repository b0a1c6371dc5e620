"""Measures of fibers, and statistics on them."""
