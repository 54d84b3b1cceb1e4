"""The loop that answers a prompt, and the session around it."""
