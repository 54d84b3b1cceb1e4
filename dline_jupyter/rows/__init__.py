"""One prompt for each of many rows."""
