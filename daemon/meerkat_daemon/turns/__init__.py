"""What became of each turn: the history of runs, and what services say of them."""
