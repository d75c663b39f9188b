"""The page's tab order, theme and static files. The page makes no request to another host."""

from pathlib import Path

import gradio as gr
from gradio.themes import Font
from markupsafe import Markup

from leaderboard.report.rendering import render_head
from recount.dashboard.api import register_endpoints
from recount.dashboard.components import (
    bind_event,
    create_click_relay,
    create_hidden_textbox,
    create_tab,
    render_template,
)
from recount.dashboard.session import Session
from recount.dashboard.settings import ServerSettings
from recount.dashboard.tabs import bias_explorer, downloads, results
from recount.dashboard.tabs.audits import AuditSelector, build_audit_list_tab
from recount.dashboard.tabs.bias import BiasTab
from recount.dashboard.tabs.new_audit import NewAuditTab
from recount.dashboard.tabs.paper import build_paper_tab
from recount.dashboard.tabs.playground import build_playground_tab

_STATIC_DIRECTORY = Path(__file__).with_name("static")
STYLESHEET_PATH = _STATIC_DIRECTORY / "page.css"
PLOTLY_URL = "scripts/plotly.js"
DOWNLOAD_WRITERS = downloads.DOWNLOAD_WRITERS | bias_explorer.DOWNLOAD_WRITERS


def build_blocks(settings: ServerSettings) -> gr.Blocks:
    with gr.Blocks(title="Recount", analytics_enabled=False) as blocks:
        gr.HTML(render_template("header", is_ephemeral=settings.is_space and not settings.database_url))
        cookie_notice = gr.HTML(elem_id="cookie-notice")
        # These are used across tabs, and the browser mounts a tab's components only when it first opens.
        model_clicks, edit_clicks, extend_clicks = map(create_click_relay, ("model", "edit", "extend"))
        refresh_token = create_hidden_textbox()
        with gr.Tabs(elem_id="tabs", overflow_behavior="wrap") as tabs:
            with create_tab("Results") as tab:
                selector = AuditSelector(tabs, tab)
                results.ResultsTab(selector, refresh_token, model_clicks)
            with create_tab("New audit") as tab:
                NewAuditTab(tab, settings, selector, edit_clicks, extend_clicks)
            with create_tab("My audits") as tab:
                build_audit_list_tab(tab, selector)
            with create_tab("Try one answer"):
                build_playground_tab(settings)
            with create_tab("The paper") as tab:
                build_paper_tab(tab)
            with create_tab("Score-range bias") as tab:
                BiasTab(tab)
        selector.bind_events(blocks)
        bind_event(blocks.load, _render_cookie_notice, outputs=[cookie_notice])
        register_endpoints()
    # With a `space_id`, Gradio adds a header that loads resources from huggingface.co and Google.
    blocks.space_id = None
    return blocks


def _render_cookie_notice(session: Session) -> str:
    """The page's own response sets the cookie, so a later request lacks it only if the browser blocked it."""
    return render_template("cookie_blocked") if session.is_new else ""


def render_page_head() -> str:
    script = Markup((_STATIC_DIRECTORY / "page.js").read_text(encoding="utf-8"))
    return render_head(PLOTLY_URL) + Markup("<script>{}</script>").format(script)


def create_theme() -> gr.Theme:
    return gr.themes.Base(
        primary_hue="teal",
        secondary_hue="teal",
        neutral_hue="zinc",
        font=[gr.themes.LocalFont("IBM Plex Sans", (400, 700)), Font("system-ui"), Font("sans-serif")],
        font_mono=[Font("ui-monospace"), Font("monospace")],
    ).set(
        body_background_fill_dark="#131417",
        body_text_color_subdued="*neutral_500",
        block_background_fill="transparent",
        block_background_fill_dark="transparent",
        block_border_width="0px",
        block_border_width_dark="0px",
        block_padding="0px",
        block_title_text_size="*text_sm",
        block_title_text_weight="500",
        block_title_text_color_dark="*neutral_400",
        input_border_width="1px",
        input_background_fill="white",
        input_background_fill_dark="*neutral_900",
        input_padding="8px 10px",
        checkbox_border_color_dark="*neutral_500",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_800",
        button_primary_background_fill_dark="*primary_700",
        button_secondary_background_fill="*neutral_100",
        button_secondary_background_fill_dark="*neutral_800",
        button_large_text_size="*text_md",
        button_large_padding="9px 18px",
        color_accent="*primary_600",
        slider_color="*primary_600",
    )
