"""Finds, loads and validates a workspace's YAML files."""
