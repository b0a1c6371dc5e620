"""The panels beside the viewer."""
