"""The one owner of an output folder: its lock, names, summary, and what in it may be replaced."""
