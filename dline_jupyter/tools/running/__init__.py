"""Running Python for the agent, and recording what it shows."""
