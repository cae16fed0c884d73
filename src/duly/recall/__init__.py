"""Choosing the memories for an answer, and its receipt."""
