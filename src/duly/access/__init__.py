"""Keys, tokens, limits and the audit log."""
