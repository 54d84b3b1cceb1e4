"""The magics and the table of commands."""
