"""Shared memories that pass a review before they reach all users."""
