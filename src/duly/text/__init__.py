"""Understanding text: the interpreter, embedders, words and secrets."""
