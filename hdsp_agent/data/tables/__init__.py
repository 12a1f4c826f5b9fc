"""Profiles of data files as people save them, each with one pandas expression that reads it correctly.

Imports `protocol`. Never imports pandas: the server has none.
"""

from hdsp_agent.data.tables.describe import describe_profile
from hdsp_agent.data.tables.formats import is_table, profile_file
from hdsp_agent.data.tables.profile import Column, Profile

__all__ = ["Column", "Profile", "describe_profile", "is_table", "profile_file"]
