"""Fixtures that tests in several folders share."""
