"""A deployed service, called over HTTP."""
