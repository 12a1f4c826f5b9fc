"""Models behind an HTTP API: one adapter for each wire format, over the vendors' SDKs.

Imports the rest of `llm` and `protocol`. Import it off the event loop.
"""
