"""The things that answer a case."""
