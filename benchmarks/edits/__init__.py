"""How often the edit engine is right, what edits save, and how fast a miss is: `python -m benchmarks.edits`."""
