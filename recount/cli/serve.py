"""`recount serve`."""

from typing import Any

import click

from recount.cli import options


@click.command("serve")
@click.option("--host", metavar="HOST", help="the address to listen on (default: loopback)")
@click.option("--port", type=click.IntRange(0, 65535), metavar="PORT", help="the port to listen on")
@click.option("--open", "open_browser", is_flag=True, help="open the page in a browser")
@click.option("--shared", is_flag=True, help="give every browser its own session, as behind a proxy")
@click.option(
    "--checkpoint",
    "checkpoints",
    multiple=True,
    metavar="NAME",
    help="a judge that users may select, repeatable",
)
@options.model_access_options
@options.database_option
def serve_dashboard(**settings: Any) -> None:
    """Start the dashboard."""
    from dashboard.server import serve

    serve(**settings)
