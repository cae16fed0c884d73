"""The one path by which memories are read and changed."""
