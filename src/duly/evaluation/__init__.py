"""Replays and metrics."""
