"""From a Fourier light-field capture to a volume."""
