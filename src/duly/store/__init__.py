"""Tables, queries and migrations: the only package that knows a SQL dialect."""
