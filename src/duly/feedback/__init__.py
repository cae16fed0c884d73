"""What users say about an answer or a memory, and taking it back."""
