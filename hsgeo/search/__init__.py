"""Population-based optimizers, and the forest that scores their candidates."""
