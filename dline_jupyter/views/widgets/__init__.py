"""The one widget, and what feeds it."""
