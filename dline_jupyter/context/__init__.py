"""What is sent and how large it is. Pure: no network, no archive."""
