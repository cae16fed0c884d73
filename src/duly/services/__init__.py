"""The operations, one module per subject: read, decide, commit once."""
