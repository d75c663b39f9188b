def sanitize_text(text: str) -> str:
    """Replace NUL with a space and drop lone surrogates. Models emit both, and databases reject them."""
    if not text.isascii():
        text = text.encode(errors="ignore").decode()
    return text.replace("\0", " ") if "\0" in text else str(text)
