"""The trained model that decides what a statement replaces."""
