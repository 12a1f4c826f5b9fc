"""Decides what a run does next: the loop over model turns, tool calls and plan steps.

Imports the rest of `agent`, and everything below it.
"""
