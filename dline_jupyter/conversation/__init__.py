"""A conversation: where it stands in the archive, its history and its branches."""
