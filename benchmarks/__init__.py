"""Measurements, each beside a baseline from the same run. `docs/benchmarks.md` has the figures."""
