"""Requests, results, records, routes, errors and settings: values, with no I/O."""
