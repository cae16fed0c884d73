"""An OpenAI-compatible endpoint that adds memory to each request, and relays it."""
