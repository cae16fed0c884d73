"""Embedders, the keyword analyser and the interpreters."""
