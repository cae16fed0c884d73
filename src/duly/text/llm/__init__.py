"""The interpreter that asks an LLM, and the way to that LLM."""
