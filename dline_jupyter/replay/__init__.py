"""Answering a notebook's cells with what an earlier kernel got for them."""
