"""Reading and writing memories directly."""
