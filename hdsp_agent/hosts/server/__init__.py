"""The Jupyter server extension: it hosts the engine for the sidebar and for the magic.

The only package that imports `jupyter_server`. Imports `runs` and below, but not until the first request.
"""
