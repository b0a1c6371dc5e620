"""Networks, inference and training. The only package that imports torch."""
