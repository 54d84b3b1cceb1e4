"""Building HTML, Markdown and text in which what others wrote stays text."""
