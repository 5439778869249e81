"""The Model Context Protocol: the SDK as tools for an agent."""
