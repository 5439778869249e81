"""What every use case is built on: an actor, a transaction and an audit entry."""
