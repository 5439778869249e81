"""Workers: their identities, and the sessions in which they take runs."""
