"""Schema migrations. Released ones never change."""
