"""Selects the values of a row that are kept as an answer's metadata, such as its subject or language."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from leaderboard.readers.columns import KNOWN_NAMES, normalize_column_name
from leaderboard.readers.values import SECRET_NAME, parse_text

MAX_METADATA_KEYS = 40
# A longer value is a text, not a category.
MAX_METADATA_LENGTH = 100
# The objects whose entries are kept too, as in `metadata.subject`.
CONTAINER_NAMES = frozenset({"metadata", "meta", "info", "extra", "extrainfo", "attributes", "tags", "doc"})
CREDENTIAL_NAME = re.compile(r"(?:key|token|credentials?|cookie|auth)$", re.IGNORECASE)


@lru_cache(maxsize=4096)
def is_metadata_name(name: str) -> bool:
    is_secret = SECRET_NAME.search(name) or CREDENTIAL_NAME.search(name)
    return (
        not is_secret and len(name) <= MAX_METADATA_LENGTH and normalize_column_name(name) not in KNOWN_NAMES
    )


def extract_metadata(row: Mapping[str, Any], names: Iterable[str] | None = None) -> dict[str, str] | None:
    """Return the short scalar values of `names`, as text. `names` defaults to all that may be metadata."""
    metadata: dict[str, str] = {}
    for name in filter(is_metadata_name, row) if names is None else names:
        value = row[name]
        if isinstance(value, dict) and normalize_column_name(name) in CONTAINER_NAMES:
            entries = {key: item for key, item in value.items() if not isinstance(item, dict)}
            metadata |= {f"{name}.{key}": text for key, text in (extract_metadata(entries) or {}).items()}
        elif isinstance(value, int | float) or (isinstance(value, str) and len(value) <= MAX_METADATA_LENGTH):
            text = parse_text(value, name).strip()
            # A URL can contain credentials.
            if text and "://" not in text:
                metadata[parse_text(name, "name")] = text
    if len(metadata) > MAX_METADATA_KEYS:
        return dict(list(metadata.items())[:MAX_METADATA_KEYS])
    return metadata or None
