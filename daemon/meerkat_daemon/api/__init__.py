"""The HTTP machinery of the two planes. The endpoints are with their subjects."""
