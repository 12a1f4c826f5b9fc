"""The tools that a model calls, one file for each family, and the actions that write tools prepare.

Imports `llm`, `kernel`, `notebook`, `data` and everything below them.
"""
