import json

import pytest

from judge.errors import RecountError
from recount.bias import dataset
from recount.bias.config import build_study_config, resolve_models
from recount.bias.dataset import Item, read_items
from recount.bias.preview import build_preview

MODELS = resolve_models("qwen-7b-3b")


def parse_items(path, content):
    path.write_text(content)
    return read_items(path, ["coherence"])


@pytest.mark.parametrize("column", ["coherence", "human.coherence", "Human Coherence", "human"])
def test_rating_column_accepts_name_variants(tmp_path, column):
    content = f"id,doc_id,system,source,summary,{column}\nx,d,s,Long.,Short.,3.5\ny,d,s,Long.,B,\n"
    rated_item, unrated_item = parse_items(tmp_path / "a.csv", content)
    assert rated_item == Item("x", "d", "s", "Long.", "Short.", {"coherence": 3.5})
    assert unrated_item.human_ratings == {}


def test_texts_without_source_are_separate_documents(tmp_path):
    assert parse_items(tmp_path / "a.csv", "text\nOne.\nTwo.\n")[1] == Item("2", "2", "", "", "Two.", {})


def test_texts_with_same_source_share_document(tmp_path):
    first, second, third = parse_items(tmp_path / "a.csv", "text,summary\nA,x\nA,y\nB,z\n")
    assert (first.source, first.text) == ("A", "x")
    assert first.document_id == second.document_id != third.document_id


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": "b"}, "there is no text to rate"),
        ({"id": "a", "text": "x"}, "duplicate id 'a'"),
        ({"text": ["x"]}, "the text must be text"),
        ({"text": "x", "human": {"coherence": "good"}}, "the coherence rating must be a number"),
        ({"text": "x", "coherence": "inf"}, "the coherence rating must be a number"),
        ({"text": "x" * 200_001}, "the text exceeds the limit"),
    ],
)
def test_invalid_row_reports_file_and_line(tmp_path, row, message):
    with pytest.raises(RecountError, match=f"a.jsonl, line 2: {message}"):
        parse_items(tmp_path / "a.jsonl", '{"id": "a", "text": "x"}\n' + json.dumps(row) + "\n")


@pytest.fixture
def unfamiliar_path(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("story,blurb,grade\nLong.,A,3\nLong.,B,\nLong.,,1\n")
    return path


def test_preview_asks_for_unknown_columns(unfamiliar_path):
    preview = build_preview(unfamiliar_path, ["coherence"], None, {})
    assert preview.unknown_columns == ["story", "blurb", "grade"]
    assert preview.error == "Choose the column that holds the texts to rate."
    assert preview.sample_rows[0] == {"story": "Long.", "blurb": "A", "grade": "3"}


def test_preview_counts_texts_ratings_and_blanks(unfamiliar_path):
    columns = {"text": "blurb", "source": "story", "human.coherence": "grade"}
    preview = build_preview(unfamiliar_path, ["coherence"], None, columns)
    assert (preview.error, preview.unknown_columns) == ("", [])
    assert preview.counts == "Read 3 texts (1 blank) of 1 document, 2 human coherence ratings (1 blank)."


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"text": "blurb", "source": "blurb"}, "cannot be both text and source"),
        ({"text": "blurb", "system": "author"}, "no column 'author'"),
        ({"text": "blurb", "colour": "story"}, "Unknown field 'colour'"),
        ({"text": "blurb", "human.coherence": "story"}, "line 2: the coherence rating must be a number"),
    ],
)
def test_invalid_column_selection_is_rejected(unfamiliar_path, columns, message):
    with pytest.raises(RecountError, match=message):
        read_items(unfamiliar_path, ["coherence"], columns=columns)
    assert message in build_preview(unfamiliar_path, ["coherence"], None, columns).error


def test_selected_column_is_not_read_as_its_default_field(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,text,system\nx,A,s\n")
    items = read_items(path, [], columns={"doc_id": "id", "system": ""})
    assert items == [Item("1", "x", "", "", "A", {})]


@pytest.mark.slow
def test_summeval_articles_are_split_into_items(tmp_path, monkeypatch):
    article = {"id": "dm-1", "text": "Long.", "machine_summaries": ["A", "B"], "coherence": [1.5, 4.0]}
    (tmp_path / "test.jsonl").write_text(json.dumps(article))
    monkeypatch.setattr(dataset, "SUMMEVAL_REPOSITORY", str(tmp_path))
    items = read_items(dataset.SUMMEVAL, ["coherence"])
    assert items[1] == Item("dm-1/1", "dm-1", "", "Long.", "B", {"coherence": 4.0})


def test_custom_rubric_appears_in_prompt():
    config = build_study_config(MODELS, ["Wit:3"], ["wit=it makes {you} smile."])
    [aspect] = config.aspects
    assert aspect.max_documents == 3
    assert "Wit: it makes {you} smile." in aspect.rubric.build_prompt("", "A pun.", config.scales[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"aspects": ["wit"]}, "Unknown aspect 'wit'"),
        ({"aspects": ["coherence:0"]}, "number of documents"),
        ({"rubrics": ["wit"]}, "NAME=CRITERION"),
        ({"ranges": ["5-1"]}, "must be ascending"),
        ({"ranges": ["0-1000"]}, "2 to 101 scores"),
        ({"ranges": ["1.5-3"]}, "is not a range"),
    ],
)
def test_invalid_config_raises(options, message):
    with pytest.raises(RecountError, match=message):
        build_study_config(MODELS, **options)
