"""Converts the rows of a table to records."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, compress, count, islice
from typing import Any, Self

from judge.errors import OptionHint
from judge.text import sanitize_text
from leaderboard.readers.columns import ColumnMapping, find_column, match_columns
from leaderboard.readers.errors import (
    REFERENCES_HINT,
    ColumnsError,
    InvalidValueError,
    NoAnswersError,
    ReadError,
    TablePreview,
    build_column_hint,
)
from leaderboard.readers.files import InputFile, Position
from leaderboard.readers.formats import JSON_SUFFIXES
from leaderboard.readers.inference import (
    GRADER_KEY,
    collect_samples,
    find_longest_column,
    find_model_name,
    find_raw_output_column,
    flatten_object,
    infer_columns,
    is_summary,
    peek_rows,
)
from leaderboard.readers.metadata import extract_metadata, is_metadata_name
from leaderboard.readers.options import FIELDS
from leaderboard.readers.types import DEFAULT_TASK, Dataset, RawRecord, ReadContext, Row
from leaderboard.readers.values import (
    SECRET_NAME,
    describe_value,
    extract_last_exchange,
    is_object_list,
    parse_literal,
    parse_question,
    parse_text,
)

MAX_PREVIEW_ROWS = 5
MAX_PREVIEW_COLUMNS = 60
MAX_PREVIEW_CELL_LENGTH = 200
MAX_CACHED_CONVERTERS = 1000

type RowConverter = Callable[[Position, dict[str, Any]], RawRecord]


@dataclass(frozen=True)
class TableReader:
    file: InputFile
    read_rows: Callable[[], Iterable[Row]]
    explicit_columns: Mapping[str, str]
    required_fields: Sequence[str]
    context: ReadContext
    # Whether a row needs a question or an id, to match it across models.
    requires_identity: bool = True
    # The keys of `explicit_columns` that were inferred from the rows. A row may lack their paths.
    inferred_fields: frozenset[str] = frozenset()

    @classmethod
    def from_options(
        cls, file: InputFile, read_rows: Callable[[], Iterable[Row]], context: ReadContext
    ) -> Self:
        """Return the reader of a table of outputs. It needs no references if a second file has them."""
        columns = context.options.get_columns(file.label)
        if not context.options.references:
            return cls(file, read_rows, columns, ["output", "reference"], context)
        columns = {field: column for field, column in columns.items() if field != "reference"}
        return cls(file, read_rows, columns, ["output"], context)

    def build_dataset(self, model: str) -> Dataset:
        """Validate the first row, and return the table as a dataset with a preview."""
        reader, rows = self._open_rows()
        return replace(reader._inspect_rows(rows, model), read_records=self.read_records)

    def read_records(self) -> Iterator[RawRecord]:
        reader, rows = self._open_rows()
        if first_row := next(rows, None):
            yield from reader._convert_rows(chain([first_row], rows), reader._map_first_row(first_row, rows))

    def _open_rows(self) -> tuple[Self, Iterator[Row]]:
        """Return a reader that also maps the inferred columns, and the rows without their summaries."""
        head, rows = peek_rows(iter(self.read_rows()))
        is_answer = (not is_summary(row, self.explicit_columns) for _, row in head)
        start = next(compress(count(), is_answer), None) if self.file.suffix in JSON_SUFFIXES else None
        answer_rows = [row for _, row in head[start:]]
        inferred = infer_columns(answer_rows, self.explicit_columns) if answer_rows else {}
        columns = {**self.explicit_columns, **inferred}
        if start is not None:
            has_model = "model" in columns or match_columns(list(answer_rows[0]), columns).has_field("model")
            names = (find_model_name(row) for _, row in head[:start])
            rows = self._skip_summaries(rows, start, None if has_model else next(filter(None, names), None))
        return replace(self, explicit_columns=columns, inferred_fields=frozenset(inferred)), rows

    def _skip_summaries(self, rows: Iterator[Row], start: int, model: str | None) -> Iterator[Row]:
        """Skip the rows before `start`, and a last row that is a summary. Add `model` to the others."""
        note = "a summary record, which has no question, id, reference or output, is skipped."
        for _ in islice(rows, start):
            self.context.diagnostics.add_note(self.file.label, note)
        previous_keys = None
        for position, row in rows:
            if previous_keys not in (None, row.keys()) and is_summary(row, self.explicit_columns):
                if (following := next(rows, None)) is None:
                    self.context.diagnostics.add_note(self.file.label, note)
                    return
                # Between two answers, it is reported as a malformed row.
                yield from chain([(position, row), following], rows)
                return
            previous_keys = row.keys()
            yield position, {"model": model} | row if model else row

    def _inspect_rows(self, rows: Iterator[Row], model: str) -> Dataset:
        first_row = next(rows, None)
        if first_row is None:
            raise NoAnswersError("it contains no rows.", location=self.file.label)
        mapping = self._map_first_row(first_row, rows)
        preview_rows = [first_row]
        # A later malformed row is reported when the records are read.
        with suppress(ReadError):
            preview_rows.extend(islice(rows, MAX_PREVIEW_ROWS - 1))
        preview = self.context.table_previews[self.file.label] = _build_preview(mapping, preview_rows)
        has_model = next(self._convert_rows([first_row], mapping)).model is not None
        self._report_extracted_output(mapping, [row for _, row in preview_rows])
        return Dataset(self.file, model, DEFAULT_TASK, self.read_records, preview, has_model)

    def _report_extracted_output(self, mapping: ColumnMapping, rows: Sequence[dict[str, Any]]) -> None:
        if (column := mapping.by_field.get("output")) and "output" not in self.explicit_columns:
            unmapped = [name for name in rows[0] if name not in mapping.by_field.values()]
            names = [name for name in unmapped if name not in mapping.ambiguous_columns]
            if raw_column := find_raw_output_column(rows, column, names):
                self.context.diagnostics.add_note(
                    self.file.label,
                    f"`{column}` is read as the output, but appears to be extracted from `{raw_column}`. "
                    f"If `{raw_column}` is the model's response, map it to `output`.",
                )

    def _convert_rows(self, rows: Iterable[Row], first_mapping: ColumnMapping) -> Iterator[RawRecord]:
        # JSON rows may have different keys, so each set of keys has its own converter.
        converters: dict[tuple[str, ...], RowConverter] = {}
        for position, row in rows:
            names = tuple(row)
            if names not in converters:
                mapping = self._map_later_row(names, position, first_mapping) if converters else first_mapping
                self._record_mapping(mapping, names)
                if len(converters) > MAX_CACHED_CONVERTERS:
                    converters.clear()
                converters[names] = _build_converter(mapping, names, self.inferred_fields)
            try:
                yield converters[names](position, row)
            except InvalidValueError as error:
                raise self.file.build_error(error.reason, position, error.hints) from None

    def _map_first_row(self, first_row: Row, later_rows: Iterator[Row]) -> ColumnMapping:
        """Return the mapping of `first_row`. `later_rows` is consumed only for the preview of an error."""
        position, names = first_row[0], tuple(first_row[1])
        mapping = match_columns(names, self.explicit_columns)
        mapping.assign_ambiguous_column(self.required_fields)
        if missing_field := self._find_missing_field(mapping):
            rows = chain([first_row], later_rows)
            raise self._build_columns_error(missing_field, mapping, names, position, rows)
        return mapping

    def _map_later_row(
        self, names: Sequence[str], position: Position, first_mapping: ColumnMapping
    ) -> ColumnMapping:
        mapping = match_columns(names, self.explicit_columns)
        # Ambiguous columns keep their field, so that a row without an output does not get `answer` judged.
        inherited = {
            field: name for field, name in first_mapping.by_field.items() if name in mapping.ambiguous_columns
        }
        mapping.by_field = inherited | mapping.by_field
        field = self._find_missing_field(mapping)
        if field is None:
            return mapping
        if not first_mapping.has_field(field):
            raise self._build_columns_error(field, mapping, names, position, self.read_rows())
        advice = 'Write "output": null for a failed request.' if field == "output" else "Add it."
        raise self.file.build_error(f"this row has no {field}, though earlier rows do. {advice}", position)

    def _find_missing_field(self, mapping: ColumnMapping) -> str | None:
        for field in self.required_fields:
            has_candidates = field in mapping.candidate_columns
            if field not in mapping.by_field and (has_candidates or not mapping.has_field(field)):
                return field
        has_identity = mapping.has_field("question") or mapping.has_field("id")
        return None if has_identity or not self.requires_identity else "question"

    def _record_mapping(self, mapping: ColumnMapping, names: Sequence[str]) -> None:
        self.context.matched_fields.update(
            field for field, column in self.explicit_columns.items() if find_column(names, column)
        )
        aliases = [
            f"`{name}` as {field}" for field, name in mapping.by_field.items() if name.lower() != field
        ]
        if mapping.question_suffix_column:
            aliases.append(f"`{mapping.question_suffix_column}` as the rest of the question")
        if aliases:
            self.context.diagnostics.add_note(self.file.label, f"read {', '.join(aliases)}.")

    def _build_columns_error(
        self,
        field: str,
        mapping: ColumnMapping,
        names: Sequence[str],
        position: Position,
        rows: Iterable[Row],
    ) -> ColumnsError:
        preview_rows = list(islice(rows, MAX_PREVIEW_ROWS))
        flat_rows = [flatten_object(row) | row for _, row in preview_rows]
        reason, hints = _explain_missing_field(field, mapping, self.explicit_columns.get(field), flat_rows)
        preview = replace(_build_preview(mapping, preview_rows, names), is_complete=False)
        self.context.table_previews[self.file.label] = preview
        return ColumnsError(
            sanitize_text(f"{reason} The columns are: {', '.join(preview.column_names)}."),
            preview,
            location=self.file.format_location(position if isinstance(position, int) else None),
            hints=hints,
        )


def _explain_missing_field(
    field: str, mapping: ColumnMapping, explicit_column: str | None, rows: Sequence[dict[str, Any]]
) -> tuple[str, list[OptionHint]]:
    if explicit_column:
        return f"there is no column `{explicit_column}` to read as the {field}.", [build_column_hint(field)]
    if candidates := mapping.candidate_columns.get(field):
        reason = f"`{'` and `'.join(candidates)}` could each be the {field}."
        column = find_longest_column(rows, candidates) if field == "output" else None
        return reason, [build_column_hint(field, sanitize_text(column or candidates[0]))]
    if mapping.ambiguous_columns:
        reason = f"`{mapping.ambiguous_columns[0]}` could be the reference or the model's output."
        return reason, [build_column_hint("reference"), build_column_hint("output"), REFERENCES_HINT]
    if field == "reference":
        reason = "no column contains the reference (the correct answer)."
        return reason, [build_column_hint(field), REFERENCES_HINT]
    texts = (name for name, values in collect_samples(rows).items() if isinstance(values[0], str))
    unmapped = [
        name for name in texts if name not in mapping.by_field.values() and not GRADER_KEY.search(name)
    ]
    column = find_longest_column(rows, unmapped) if field == "output" else None
    return f"no column contains the {field}.", [build_column_hint(field, sanitize_text(column or "NAME"))]


def _build_preview(mapping: ColumnMapping, rows: Sequence[Row], names: Sequence[str] = ()) -> TablePreview:
    """`names` defaults to the columns of the first row."""
    names = names or list(rows[0][1])
    # Only the paths of nested values are shown, since the values may be credentials.
    paths = (path for path in collect_samples([rows[0][1]]) if path not in names)
    column_names = tuple(map(sanitize_text, islice(chain(names, paths), MAX_PREVIEW_COLUMNS)))
    preview_rows = tuple(
        {sanitize_text(name): _format_cell(name, row[name]) for name in islice(row, MAX_PREVIEW_COLUMNS)}
        for _, row in rows
    )
    has_outputs = mapping.has_field("output") or "output" in mapping.candidate_columns
    return TablePreview(column_names, mapping.by_field, preview_rows, has_outputs)


def _format_cell(name: str, value: object) -> str:
    if SECRET_NAME.search(name):
        return "(hidden)"
    is_scalar = value is None or isinstance(value, str | int | float)
    return parse_text(value if is_scalar else describe_value(value), name)[:MAX_PREVIEW_CELL_LENGTH]


def _build_converter(
    mapping: ColumnMapping, names: Sequence[str], inferred_fields: Container[str]
) -> RowConverter:
    keys: list[Any] = [mapping.by_field.get(field) for field in FIELDS]
    # Other tools use `kind` differently, so it applies only where its value is an answer kind.
    has_kind_column = "answer_kind" not in mapping.by_field and "kind" in names
    nested_paths = {field: name for field, name in mapping.by_field.items() if name not in names}
    suffix_column, chat_column = mapping.question_suffix_column, mapping.chat_column
    used_names = {*keys, *mapping.option_columns, suffix_column}
    metadata_names = [name for name in names if name not in used_names and is_metadata_name(name)]
    extracted_column = mapping.by_field.get("reported_answer")

    def convert_flat_row(position: Position, row: dict[str, Any]) -> RawRecord:
        metadata = extract_metadata(row, metadata_names) if metadata_names else None
        return RawRecord._make((position, *map(row.get, keys), metadata))

    def convert_row(position: Position, row: dict[str, Any]) -> RawRecord:
        values = {
            field: _get_nested_value(row, path, field in inferred_fields)
            for field, path in nested_paths.items()
        }
        if mapping.option_columns:
            values["choices"] = [row[name] for name in mapping.option_columns]
        if suffix_column and (suffix := parse_question(row[suffix_column])):
            values["question"] = f"{parse_question(row[mapping.by_field['question']])}\n\n{suffix}"
        if has_kind_column and row["kind"] in ("choice", "math", "text"):
            values["answer_kind"] = row["kind"]
        if extracted_column and row.get(extracted_column, "") is None:
            values["reported_answer"] = ""
        if chat_column and not {"question", "output"} <= mapping.by_field.keys():
            values |= _parse_chat(row[chat_column], mapping)
        return convert_flat_row(position, row)._replace(**values)

    is_flat = not (nested_paths or mapping.option_columns or has_kind_column or chat_column or suffix_column)
    return convert_flat_row if is_flat and not extracted_column else convert_row


def _parse_chat(turns: Any, mapping: ColumnMapping) -> dict[str, Any]:
    turns = parse_literal(turns) if isinstance(turns, str) else turns
    if not is_object_list(turns):
        raise InvalidValueError(f"`{mapping.chat_column}` must be a list of turns with a role and content.")
    question, reply = extract_last_exchange(turns)
    values = {"question": question, "output": reply}
    return {field: value for field, value in values.items() if field not in mapping.by_field}


def _get_nested_value(value: Any, path: str, is_optional: bool) -> Any:
    for key in path.split("."):
        if value is None:
            break
        if isinstance(value, list) and key.isdecimal():
            value = value[int(key)] if int(key) < len(value) else None
        elif isinstance(value, dict) and key in value:
            value = value[key]
        elif is_optional:
            return None
        else:
            raise InvalidValueError(f"there is no `{path}`: `{key}` is not in {describe_value(value)}.")
    return value
