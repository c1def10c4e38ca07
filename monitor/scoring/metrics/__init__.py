"""Pure functions of a case and its answer."""
