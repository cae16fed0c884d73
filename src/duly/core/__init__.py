"""Values, configuration, errors and pure decisions. Nothing here does I/O."""
