"""Tests in a real browser. Each leaves its last screen in its `tmp_path`."""
