"""A turn: live, saved and in a terminal."""
