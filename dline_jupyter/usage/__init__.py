"""Prices and statistics."""
