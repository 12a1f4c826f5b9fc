"""The user's folder: confined paths, text, search, shell commands and backups.

Imports `editing` and `protocol`.
"""
