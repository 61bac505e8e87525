"""From samples to activations: features, heads, targets, the model file and inference."""
