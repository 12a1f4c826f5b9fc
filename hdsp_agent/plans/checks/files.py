"""Checks on what the step did to a file. The file history has the before and after, so it judges them."""

from hdsp_agent.plans.checks.base import CheckType

CHECK = CheckType(
    ("file_created", "file_modified", "file_deleted"),
    "file_created, file_modified or file_deleted (`path`)",
    lambda check, evidence: evidence.check_file(check),
)
