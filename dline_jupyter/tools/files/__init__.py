"""What the file tools share: places, encodings, pages and changes."""
