"""From a call's raw output to what is kept and what the model reads."""
