"""The data that every layer shares: plans, commands, events and the view.

Imports pydantic and nothing else of this project.
"""
