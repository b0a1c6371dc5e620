"""Image preparation ahead of the network."""
