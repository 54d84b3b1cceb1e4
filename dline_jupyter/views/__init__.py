"""What the user sees: each view renders once, for both the widget and the static form."""
