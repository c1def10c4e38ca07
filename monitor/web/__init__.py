"""The dashboard: pages and a JSON API over the same findings, and a static copy of the public part."""
