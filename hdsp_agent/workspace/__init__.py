"""The user's folder: confined files, shell, notebook documents, data-file profiles, file snapshots.

Imports `editing` and `protocol`.
"""
