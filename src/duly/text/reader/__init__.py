"""The trained model that marks the words of a message that matter."""
