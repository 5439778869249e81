"""Connections, transactions, tables and migrations, and the few tables that every subject uses."""
