"""Cron expressions, calendars, and the turns that a rule owes."""
