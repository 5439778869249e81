"""Who may do what: tokens, roles, organisations, secrets and signing keys."""
