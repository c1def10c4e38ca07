"""Runs schedules unattended, and tells people what they found."""
