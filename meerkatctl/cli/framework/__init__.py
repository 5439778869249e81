"""How a command is declared, given its input, and completed."""
