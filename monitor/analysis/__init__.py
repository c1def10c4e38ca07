"""From stored results to findings. Nothing here calls a model."""
