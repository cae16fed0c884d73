"""Forgetting, and erasing for good."""
