"""The slice viewer, its layers and its tools."""
