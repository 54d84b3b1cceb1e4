"""Keeping what a turn changes in variables and files, so that it can be told and taken back."""
