"""The public API, over an embedded or an HTTP transport."""
