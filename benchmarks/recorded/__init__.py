"""Runs recorded notebooks as plans, beside nbclient on the same cells."""
