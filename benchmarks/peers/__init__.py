"""What a researcher would write in place of each step. Imports are inside, so a script pays only for its own."""
