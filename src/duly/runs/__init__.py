"""The background pipeline behind `memories.add`."""
