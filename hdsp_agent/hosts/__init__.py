"""The hosts: each turns its input into commands for a run, and draws the run's view.

Imports `runs` and everything below it. No host imports another.
"""
