"""What the model can call, and how results are shaped."""
