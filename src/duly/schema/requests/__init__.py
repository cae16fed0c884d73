"""What each operation accepts, by subject."""
