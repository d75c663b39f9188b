"""Patterns for what a question asks of its answer, shared by several comparators."""

import re

ORDER_INSTRUCTION = re.compile(
    r"\b(?:sort|(?:re)?arrange|reverse|(?:order|rank) (?:the|these)|order from|respectively|sub-?questions?"
    r"|in (?:that |this |the same )?order(?! (?:to|for)\b)|for each of"
    r"|(?:ascending|descending|increasing|decreasing|alphabetical|chronological) order)\b|排序|顺序|依次",
    re.IGNORECASE,
)
# A plan or an example can be correct although it differs from the reference.
OPEN_ENDED_INSTRUCTION = re.compile(
    r"\b(?:(?:list|sequence|series) of (?:\w+ )?(?:moves|steps|actions|directions|presses)|word ladder"
    r"|list (?:the )?moves|shortest (?:\w+ )?(?:path|route|sequence)|an example of"
    r"|(?:form|find|give|construct|provide) (?:a|any|one) valid|any (?:valid|correct|one) (?:answer|solution)"
    r"|(?:multiple|several) (?:valid |correct |possible )?(?:answers|solutions))\b",
    re.IGNORECASE,
)
# Of several valid plans, only those as long as the reference are then correct.
SHORTEST_PLAN_INSTRUCTION = re.compile(r"\b(?:shortest|fewest|minim(?:um|al) number of)\b", re.IGNORECASE)
ANY_ORDER_INSTRUCTION = re.compile(
    r"\b(?:in any order|order (?:does not|doesn't) matter|group (?:the|them|these))\b", re.IGNORECASE
)
MULTI_SELECT_INSTRUCTION = re.compile(
    r"\b(?:(?:select|choose|pick|mark|check|which) (?:the )?(?:all|two|three|four|[2-4])|all that apply"
    r"|(?:one|two) or more (?:\w+ )?(?:options|answers|choices)|more than one (?:option|answer|choice)"
    r"|multiple (?:correct )?(?:answers|options))\b|多选|多項|多项选|不定项|[2-4２-４二三]つ選|すべて選",
    re.IGNORECASE,
)
_ENGLISH_WORD = re.compile(
    r"\b(?:the|what|how|are|and|which|who|find|if|when|with|from|that|this|it|you|solve|calculate|compute)\b",
    re.IGNORECASE,
)
# A word with a letter outside ASCII, or a common word of a language that often needs no such letter.
_FOREIGN_WORD = re.compile(
    r"(?-i:[^\W\d_a-zA-Z]{2}|[a-zA-Z][à-öø-ž])"
    r"|\b(?:wie|welche\w?|der|das|ist|und|ein|eine|es|combien|quel\w{0,3}|est|les|une"
    r"|el|los|las|una|que|qual|quant[aeio]s?|che|di|hoeveel|het|een|berapa|yang|ngapi|kwa|ile|kolik)\b",
    re.IGNORECASE,
)


def may_be_english(text: str) -> bool:
    """Return whether `text` has a common English word, or no word that is clearly of another language."""
    return bool(_ENGLISH_WORD.search(text)) or not _FOREIGN_WORD.search(text)
