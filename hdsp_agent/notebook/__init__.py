"""Notebook documents: reading and saving them, cell ids, changes to cells, and outlines.

Imports `files` and `protocol`.
"""
