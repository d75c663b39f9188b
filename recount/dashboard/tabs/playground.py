"""The Try one answer tab: judges a typed answer with every available method, and stores nothing."""

import gradio as gr

from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD, Answer, Question
from leaderboard.audit.scoring import score_single_answer
from leaderboard.report.answer_card import render_answer_card
from leaderboard.report.html import render_section
from leaderboard.report.text import describe_verdict, get_outcome_label
from recount.dashboard.components import bind_event, create_checkpoint_dropdown, render_notice
from recount.dashboard.errors import format_error
from recount.dashboard.session import Session
from recount.dashboard.settings import ServerSettings

MAX_CONCURRENT_CALLS = 2
DEFAULT_QUESTION = "A shirt costs $20 and is reduced by a quarter. What does it cost now?"
DEFAULT_OUTPUT = "A quarter of $20 is $5.\nFinal answer: fifteen dollars"


def build_playground_tab(settings: ServerSettings) -> None:
    with gr.Row(elem_id="playground"):
        with gr.Column(min_width=300):
            inputs = [
                gr.Textbox(DEFAULT_QUESTION, label="Question", lines=2),
                gr.Textbox("15", label="Reference, one alias a line", lines=2),
                gr.Textbox(DEFAULT_OUTPUT, label="Model's output", lines=5),
                create_checkpoint_dropdown(settings),
            ]
            button = gr.Button("Judge this answer", variant="primary", elem_classes="standalone")
        with gr.Column(min_width=300):
            placeholder = render_notice("Every method's verdict appears here. Nothing is stored.")
            result = gr.HTML(placeholder, elem_id="playground-result")
    options = {"queue": True, "concurrency_limit": MAX_CONCURRENT_CALLS, "show_progress": "full"}
    bind_event(button.click, judge_answer, inputs, [result], **options)


def judge_answer(session: Session, question: str, reference_lines: str, output: str, checkpoint: str) -> str:
    """Return the HTML of the verdicts. An unavailable judge adds a warning, and the others still run."""
    judge_settings = session.build_judge_settings(checkpoint)
    references = tuple(filter(None, map(str.strip, reference_lines.splitlines())))
    answer = Answer("", "", "", Question(question, references), output)
    result = score_single_answer(answer.judge_input, judge_settings)
    messages = dict.fromkeys(map(format_error, result.failures.values()))
    warnings = [render_notice(message, "warning") for message in messages]
    marker_notice = render_notice(f"Regex preset: {result.markers.describe()}")
    headline = ""
    if verdict := result.verdicts.get(Method.HYBRID):
        outcome = get_outcome_label(verdict, DEFAULT_THRESHOLD)
        headline = render_section(
            f"{outcome} under hybrid, the recommended method.", describe_verdict(verdict)
        )
    return "".join([headline, *warnings, render_answer_card(answer, result.verdicts), marker_notice])
