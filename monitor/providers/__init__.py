"""Calls to models, and the one policy for time-outs, retries and limits."""
