"""Routes, with their holds, rates and breakers."""
