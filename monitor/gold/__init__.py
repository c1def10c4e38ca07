"""Reads gold sets, recorded answers and labels from the files that people keep them in."""
