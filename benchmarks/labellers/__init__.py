"""Programs that label many rows, each for its own environment."""
