"""Statistics on plain arrays. docs/statistics.md gives each method and what it assumes."""
