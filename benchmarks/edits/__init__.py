"""Accuracy, token savings and speed of the edit engine: `python -m benchmarks.edits`."""
