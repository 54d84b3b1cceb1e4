"""Replacing old messages with a summary."""
