"""Opening a store, and keeping it healthy."""
