"""Finding memories: each owner's index, its cache, and ranking."""
