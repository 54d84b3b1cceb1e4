"""The models' servers and their wire formats. `connection` is the way in."""
