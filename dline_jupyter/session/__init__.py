"""What commands, views and `ask()` deal with: a session, its runs and its report."""
