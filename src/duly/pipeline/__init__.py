"""Runs: their steps, and the worker that takes them through."""
