"""Agents that answer questions about a table, each as a program for its own environment."""
