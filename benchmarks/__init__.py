"""Dline beside its peers, against the scripted provider. Run scripts/benchmark."""
