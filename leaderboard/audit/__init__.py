"""Stored audits. The entry point is `Workspace`."""

from db.audits import StorageUsage
from db.reference_edits import ReferenceAction
from db.search import Flip
from leaderboard.audit.audit import Audit
from leaderboard.audit.types import AnswerFilter, AnswerSource, AuditInfo, AuditStatus, JudgedAnswer
from leaderboard.audit.workspace import LOCAL_OWNER, Workspace

__all__ = [
    "LOCAL_OWNER",
    "AnswerFilter",
    "AnswerSource",
    "Audit",
    "AuditInfo",
    "AuditStatus",
    "Flip",
    "JudgedAnswer",
    "ReferenceAction",
    "StorageUsage",
    "Workspace",
]
