"""The reads and writes of one scoring run. Each method is one transaction."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from db import Connection, Database, answers, audits, verdicts
from db.answers import OutputRecord
from judge.errors import JudgeUnavailableError
from judge.methods import Method
from judge.types import JudgeInput, Reason, Verdict


class Batch(NamedTuple):
    outputs: list[OutputRecord]
    # Both are keyed by answer digest, and each digest is in exactly one of them.
    reused_verdicts: dict[str, Verdict]
    new_inputs: dict[str, JudgeInput]


@dataclass
class ScoringStore:
    database: Database
    owner: str
    audit_id: str
    # The scoring generation of the current pass over the audit.
    generation: int | None = field(default=None, init=False)

    def start_scorings(self, method: Method, versions: Mapping[int, str]) -> dict[int, int]:
        """`versions` and the returned scoring ids are keyed by task id."""
        with self.database.write() as connection:
            audits.lock_audit(connection, self.owner, self.audit_id)
            return verdicts.start_scorings(connection, self.audit_id, method, versions)

    def get_decided_answer_ids(self, scoring_ids: Collection[int]) -> list[int]:
        with self.database.read() as connection:
            return verdicts.get_decided_answer_ids(connection, scoring_ids)

    def find_reusable_scorings(self, method: Method, version: str) -> Sequence[int]:
        with self.database.read() as connection:
            return verdicts.find_reusable_scorings(connection, self.owner, method, version)

    def load_batch(self, answer_ids: Sequence[int], reusable_ids: Sequence[int]) -> Batch:
        with self.database.read() as connection:
            # Raises NotFoundError if the audit was deleted during scoring.
            audits.get_audit(connection, self.owner, self.audit_id)
            outputs = answers.load_outputs(connection, answer_ids)
            questions = answers.load_questions(connection, {record.question_id for record in outputs})
            question_digests = {record.digest for record in questions.values()}
            digests = {record.digest for record in outputs}
            by_digest = verdicts.load_reusable_verdicts(connection, reusable_ids, question_digests, digests)
        new_inputs = {
            record.digest: JudgeInput(
                questions[record.question_id].question, record.output, record.finish_reason
            )
            for record in outputs
            if record.digest not in by_digest
        }
        return Batch(outputs, by_digest, new_inputs)

    def store_verdicts(
        self, outputs_by_scoring: Mapping[int, Sequence[OutputRecord]], by_digest: Mapping[str, Verdict]
    ) -> None:
        """Insert the verdicts on each scoring id's outputs. A decided verdict replaces an undecided one."""
        with self.database.write() as connection:
            for scoring_id, outputs in outputs_by_scoring.items():
                if verdicts.insert_verdicts(connection, scoring_id, outputs, by_digest) == len(outputs):
                    continue
                decided = [item for item in outputs if by_digest[item.digest].reason is not Reason.UNDECIDED]
                if verdicts.delete_verdicts(connection, scoring_id, decided, only_undecided=True):
                    self._advance_generation(connection)
                    verdicts.insert_verdicts(connection, scoring_id, decided, by_digest)

    def store_derived_verdicts(
        self,
        scoring_id: int,
        answer_ids: Sequence[int],
        source_ids: tuple[int, int],
        derive_verdict: Callable[[Verdict, Verdict | None], Verdict],
    ) -> None:
        """Store `derive_verdict` of each answer's verdicts in the two scorings `source_ids`.

        The first scoring must have a verdict on every answer. A stored verdict that differs is replaced.
        """
        with self.database.read() as connection:
            outputs = answers.load_outputs(connection, answer_ids)
        with self.database.write() as connection:
            audits.lock_audit(connection, self.owner, self.audit_id)
            stored, first, second = (
                verdicts.load_scoring_verdicts(connection, source_id, outputs)
                for source_id in (scoring_id, *source_ids)
            )
            derived = {digest: derive_verdict(first[digest], second.get(digest)) for digest in first}
            # An answer lacks a source verdict only if another process has replaced that scoring.
            outputs = [record for record in outputs if record.digest in derived]
            changed_digests = {digest for digest in stored if derived.get(digest) != stored[digest]}
            changed = [record for record in outputs if record.digest in changed_digests]
            if verdicts.delete_verdicts(connection, scoring_id, changed):
                self._advance_generation(connection)
            verdicts.insert_verdicts(connection, scoring_id, outputs, derived)

    def finish_method(self, method: Method, scoring_ids: Collection[int]) -> None:
        with self.database.write() as connection:
            audit = audits.lock_audit(connection, self.owner, self.audit_id)
            if audit.scoring_generation == self.generation:
                verdicts.finish_scorings(connection, audit, method, scoring_ids)
                failures = {name: message for name, message in audit.failures.items() if name != method}
                audits.update_audit(connection, audit.id, failures=failures)

    def record_failure(self, method: Method, error: JudgeUnavailableError) -> None:
        with self.database.write() as connection:
            audit = audits.lock_audit(connection, self.owner, self.audit_id)
            audits.update_audit(connection, audit.id, failures=audit.failures | {method: str(error)})

    def _advance_generation(self, connection: Connection) -> None:
        """Invalidate the cached tables after a stored verdict was replaced."""
        audit = audits.lock_audit(connection, self.owner, self.audit_id)
        verdicts.advance_generation(connection, audit)
        if audit.scoring_generation == self.generation:
            self.generation = audit.scoring_generation + 1
