"""Work beyond a single run that may spend calls."""
