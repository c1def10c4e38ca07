"""The DuckDB store, and the spool in front of it. All SQL lives here."""
