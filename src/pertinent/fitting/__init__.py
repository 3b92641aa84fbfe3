"""One fitting loop, and what is read off its solution."""
