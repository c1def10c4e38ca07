"""What this machine's GPUs did during a run."""
