"""The wire protocols. Their formats never leave this package."""
