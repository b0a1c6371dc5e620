"""From a light-field capture to a segmented volume, and the training of its networks."""
