"""Describes the user's data without loading it into a kernel.

Imports `files` and `protocol`.
"""
