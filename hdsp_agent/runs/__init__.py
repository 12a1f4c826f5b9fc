"""Runs as their hosts see them: the event log, the view, settings and the run manager.

Imports `agent` and everything below it. `plain` imports only `protocol`, so that a magic stays light.
"""
