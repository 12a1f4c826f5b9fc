"""The tools that a model calls: pydantic arguments, a function, and whether it writes.

Imports `llm`, `editing`, `workspace`, `kernel` and `protocol`.
"""
