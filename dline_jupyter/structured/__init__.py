"""Answers of a given type: what the model is asked for, and how its reply is checked."""
