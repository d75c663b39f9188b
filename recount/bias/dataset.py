"""Reads the items to rate from a file, or from SummEval on the Hugging Face Hub."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from judge.errors import OptionHint, RecountError
from leaderboard.readers import Limits, Row, read_rows
from leaderboard.readers.errors import InvalidValueError
from leaderboard.readers.files import InputFile
from leaderboard.readers.formats import read_hub_rows
from leaderboard.readers.values import BLANK_WORDS, describe_value, parse_text
from recount.bias.columns import TEXT_COLUMNS, ColumnMapping, ColumnOverrides, flatten_row

SUMMEVAL = "hf:summeval"
SUMMEVAL_REPOSITORY = "mteb/summeval"
MAX_ITEM_COUNT = 20_000
MAX_SYSTEM_COUNT = 200
MAX_TEXT_LENGTH = 200_000
MAX_ID_LENGTH = 300
MAX_ABSOLUTE_RATING = 1e6


@dataclass(frozen=True)
class Item:
    """A text to rate. Its JSON, keyed by field name or alias, is stored and is part of the study digest."""

    id: str
    document_id: Annotated[str, Field(alias="document")]
    system: str
    source: str
    text: str
    # Aspect name -> rating, on any scale.
    human_ratings: Annotated[Mapping[str, float], Field(alias="human")]


def read_items(
    location: str | Path,
    aspects: Sequence[str],
    limits: Limits | None = None,
    columns: ColumnOverrides | None = None,
) -> list[Item]:
    file = InputFile(Path(location), Path(location).name, limits or Limits())
    mapping = ColumnMapping(aspects, columns or {})
    items: dict[str, Item] = {}
    column_names: set[str] = set()
    for row_number, (position, row) in enumerate(iter_rows(location, mapping, limits), 1):
        if row_number > MAX_ITEM_COUNT:
            raise file.build_error(f"a study supports at most {MAX_ITEM_COUNT:,} texts. Split the file.")
        if not mapping.find_columns(row, "text"):
            reason = f"there is no text to rate. Use a column from: {', '.join(TEXT_COLUMNS)}."
            hints = [OptionHint("To use another", "columns", "text=NAME")]
            raise file.build_error(reason, position, hints)
        try:
            item = _parse_item(row, row_number, mapping)
        except InvalidValueError as error:
            raise file.build_error(error.reason, position) from None
        if item.id in items:
            raise file.build_error(f"duplicate id {item.id!r}. Make the ids unique, or omit them.", position)
        items[item.id] = item
        column_names.update(row)
    if not items:
        raise file.build_error("the file contains no texts.")
    mapping.check_overrides_exist(column_names)
    if len({item.system for item in items.values()}) > MAX_SYSTEM_COUNT:
        raise file.build_error(f"the limit is {MAX_SYSTEM_COUNT} systems. Remove the `system` column.")
    return list(items.values())


def iter_rows(location: str | Path, mapping: ColumnMapping, limits: Limits | None) -> Iterator[Row]:
    header = [*TEXT_COLUMNS, *mapping.overrides.values()]
    rows = _iter_summeval_rows() if location == SUMMEVAL else read_rows(location, header, limits)
    return ((position, flatten_row(row)) for position, row in rows)


def shuffle_document_ids(items: Iterable[Item]) -> list[str]:
    """Sort the distinct document ids by hash, so that a prefix is independent of row order and ratings."""
    return sorted({item.document_id for item in items}, key=_hash_text)


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _iter_summeval_rows() -> Iterator[Row]:
    """Yield a row per summary. The Hub dataset has a row per article, and no system names."""
    for position, article in read_hub_rows(SUMMEVAL_REPOSITORY, split="test"):
        if not {"id", "text", "machine_summaries"} <= article.keys():
            raise RecountError(f"{SUMMEVAL_REPOSITORY} lacks the column id, text or machine_summaries.")
        aspects = article.keys() & {"coherence", "consistency", "fluency", "relevance"}
        for index, summary in enumerate(article["machine_summaries"]):
            ratings = {aspect: article[aspect][index] for aspect in aspects}
            ids = {"id": f"{article['id']}/{index}", "doc_id": article["id"]}
            yield position, ids | {"source": article["text"], "summary": summary, "human": ratings}


def _parse_item(row: Mapping[str, Any], row_number: int, mapping: ColumnMapping) -> Item:
    def get_first_text(field_name: str, max_length: int) -> str:
        for column in mapping.find_columns(row, field_name):
            if text := parse_text(row[column], column):
                if len(text) > max_length:
                    raise InvalidValueError(f"the {column} exceeds the limit of {max_length:,} characters.")
                return text
        return ""

    source = get_first_text("source", MAX_TEXT_LENGTH)
    item_id = get_first_text("id", MAX_ID_LENGTH) or str(row_number)
    ratings = {
        aspect: _parse_rating(row[column], aspect)
        for aspect, field_name in mapping.rating_fields.items()
        for column in mapping.find_columns(row, field_name)
    }
    return Item(
        item_id,
        get_first_text("doc_id", MAX_ID_LENGTH) or (_hash_text(source) if source else item_id),
        get_first_text("system", MAX_ID_LENGTH),
        source,
        get_first_text("text", MAX_TEXT_LENGTH),
        {aspect: rating for aspect, rating in ratings.items() if rating is not None},
    )


def _parse_rating(value: Any, aspect: str) -> float | None:
    text = parse_text(value, f"{aspect} rating").strip()
    if text.lower() in BLANK_WORDS:
        return None
    try:
        rating = float(text)
    except ValueError:
        rating = math.nan
    if not abs(rating) <= MAX_ABSOLUTE_RATING:
        raise InvalidValueError(f"the {aspect} rating must be a number, not {describe_value(value)}.")
    return rating
