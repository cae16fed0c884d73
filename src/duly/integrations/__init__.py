"""Thin layers over the client, one for each framework. Each needs the extra of its name."""
