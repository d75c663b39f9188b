"""Fixes or excludes a question whose reference is incorrect. No stored text or verdict changes."""

from dataclasses import dataclass

import pandas as pd

from db import Database, NotFoundError, answers, audits, reference_edits, verdicts
from db.reference_edits import ReferenceAction, ReferenceEdit
from judge.errors import RecountError
from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD, Answer, Verdict
from leaderboard.audit.labels import delete_reference_edit, insert_labels
from leaderboard.audit.verdict_table import find_question_rows, load_verdict_table
from leaderboard.formatting import format_count, format_list
from leaderboard.ranking.suspect_references import normalize_answer
from leaderboard.ranking.table import LabelSource

_ACTION_DESCRIPTIONS = {
    ReferenceAction.ACCEPT: "A second answer is accepted on",
    ReferenceAction.REPLACE: "The reference is replaced on",
    ReferenceAction.EXCLUDE: "Excluded from every score:",
}
# In order of preference.
_EXTRACTING_METHODS = (Method.CASCADE, Method.HYBRID, Method.BERT, Method.HYBRID_PAPER, Method.REGEX)


@dataclass(frozen=True)
class ReferenceEditor:
    """A question is identified by the id of any answer to it."""

    database: Database
    owner: str
    audit_id: str

    def list_edits(self, task: str | None = None) -> list[tuple[ReferenceEdit, Answer]]:
        with self.database.read() as connection:
            audits.get_audit(connection, self.owner, self.audit_id)
            edits = reference_edits.list_edits(connection, self.audit_id)
            answers_by_id = answers.load_answers(
                connection, self.audit_id, [edit.answer_id for edit in edits]
            )
        pairs = ((edit, answers_by_id[edit.answer_id]) for edit in edits)
        return [(edit, answer) for edit, answer in pairs if task in (None, answer.task)]

    def describe_edits(self, task: str | None = None) -> list[str]:
        edits, notes = self.list_edits(task), []
        for action, prefix in _ACTION_DESCRIPTIONS.items():
            if names := [f"{answer.task} {answer.id}" for edit, answer in edits if edit.action == action]:
                notes.append(f"{prefix} {format_count(len(names), 'question')} ({format_list(names)}).")
        return notes

    def get_excluded_answer_ids(self) -> set[int]:
        answer_ids = [
            edit.answer_id for edit, _ in self.list_edits() if edit.action == ReferenceAction.EXCLUDE
        ]
        return set(self._load_question_rows(answer_ids)["answer_id"]) if answer_ids else set()

    def edit_reference(
        self, answer_id: int, action: ReferenceAction, method: Method, threshold: float = DEFAULT_THRESHOLD
    ) -> None:
        """Apply `action` to the value that `method` extracted from the answer, replacing any earlier edit.

        Every answer with that value is labelled correct. `REPLACE` labels the other accepted ones incorrect.
        """
        rows = self._load_question_rows([answer_id])
        answer_ids = rows["answer_id"].tolist()
        if action == ReferenceAction.EXCLUDE:
            table, _ = load_verdict_table(self.database, self.owner, self.audit_id)
            if table["answer_id"][table["task"] == rows["task"].iloc[0]].isin(answer_ids).all():
                raise RecountError("The last question of a task cannot be excluded.")
        with self.database.write() as connection:
            audit = audits.lock_audit(connection, self.owner, self.audit_id)
            verdicts_by_id = verdicts.load_verdicts(connection, audit, method, answer_ids)
            value = _get_extracted_value(verdicts_by_id, answer_id)
            if action != ReferenceAction.EXCLUDE and not value:
                raise RecountError(f"The {method} method extracted no value from answer {answer_id}.")
            edit = ReferenceEdit(answer_id, action, value)
            labels = _derive_labels(edit, rows, verdicts_by_id, threshold)
            delete_reference_edit(connection, self.audit_id, set(answer_ids))
            reference_edits.insert_edit(connection, self.audit_id, edit)
            insert_labels(connection, self.audit_id, labels, LabelSource.REFERENCE)

    def extend_edits(self) -> None:
        """Apply each edit to the unlabelled answers of its question, such as those of an added model."""
        for edit, _ in self.list_edits():
            rows = self._load_question_rows([edit.answer_id])
            unlabelled_ids = set(rows["answer_id"][rows["label"].isna()])
            with self.database.write() as connection:
                audit = audits.lock_audit(connection, self.owner, self.audit_id)
                for method in _EXTRACTING_METHODS:
                    verdicts_by_id = verdicts.load_verdicts(connection, audit, method, [*rows["answer_id"]])
                    if _get_extracted_value(verdicts_by_id, edit.answer_id) == edit.value:
                        labels = _derive_labels(edit, rows, verdicts_by_id, DEFAULT_THRESHOLD)
                        new_labels = {key: labels[key] for key in sorted(unlabelled_ids & labels.keys())}
                        insert_labels(connection, self.audit_id, new_labels, LabelSource.REFERENCE)
                        break

    def restore_reference(self, answer_id: int) -> None:
        answer_ids = set(self._load_question_rows([answer_id])["answer_id"])
        with self.database.write() as connection:
            audits.lock_audit(connection, self.owner, self.audit_id)
            delete_reference_edit(connection, self.audit_id, answer_ids)

    def _load_question_rows(self, answer_ids: list[int]) -> pd.DataFrame:
        table, _ = load_verdict_table(self.database, self.owner, self.audit_id, include_excluded=True)
        rows = table[find_question_rows(table, answer_ids)]
        if rows.empty:
            raise NotFoundError(f"There is no answer {answer_ids[0]} in audit {self.audit_id}.")
        return rows


def _get_extracted_value(verdicts_by_id: dict[int, Verdict], answer_id: int) -> str:
    verdict = verdicts_by_id.get(answer_id)
    return (verdict and verdict.extracted) or ""


def _derive_labels(
    edit: ReferenceEdit, rows: pd.DataFrame, verdicts_by_id: dict[int, Verdict], threshold: float
) -> dict[int, bool]:
    """Return the labels that `edit` implies for `rows`, the answers to its question, by answer id."""
    if edit.action == ReferenceAction.EXCLUDE:
        return {}
    correct_ids = set(rows["answer_id"][rows["label"] == 1])
    labels = {}
    for key, verdict in verdicts_by_id.items():
        if normalize_answer(verdict.extracted or "") == normalize_answer(edit.value):
            labels[key] = True
        elif edit.action == ReferenceAction.REPLACE and (verdict.is_correct(threshold) or key in correct_ids):
            labels[key] = False
    return labels
