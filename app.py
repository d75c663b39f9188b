"""Starts the dashboard. Hugging Face Spaces runs this file."""

if __name__ == "__main__":
    # Job processes also import this file, and must not pay for importing Gradio.
    from judge.errors import RecountError
    from recount.dashboard.errors import format_error
    from recount.dashboard.server import serve_dashboard

    try:
        serve_dashboard()
    except RecountError as error:
        raise SystemExit(f"recount: {format_error(error)}") from None
