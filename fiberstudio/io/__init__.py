"""Microscope files, read lazily."""
