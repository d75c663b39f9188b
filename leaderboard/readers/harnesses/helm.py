"""Reads HELM's `scenario_state.json`, or `display_predictions.json` in its absence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from leaderboard.readers.files import Position
from leaderboard.readers.formats.json import load_json_document
from leaderboard.readers.harnesses.base import HarnessLog, ScoredRecord, has_keys
from leaderboard.readers.references import format_option
from leaderboard.readers.types import DEFAULT_TASK, Dataset, RawRecord

HARNESS_NAME = "HELM"
MODEL_ARGUMENT = re.compile(r"[:,-]model(?:_deployment)?=[^,]*")
# The arguments that HELM's run expanders append to a run's name. They change the request, not the questions.
REQUEST_ARGUMENT = re.compile(
    r"[:,]((?:stop|add_to_stop|temperature|increase_temperature|increase_max_tokens|max_tokens|instructions"
    r"|follow_format_instructions|output_format_instructions|format_prompt|prompt|newline|global_prefix|chatml"
    r"|process_output|max_train_instances|max_eval_instances|num_train_trials|num_trials|num_outputs"
    r"|data_augmentation|groups)=[^,]*)"
)
ENCRYPTED_TEXT = re.compile(r"\[encrypted_text_\d+\]")
# Counts, costs and probabilities that HELM stores next to its metrics.
NON_VERDICT_STAT = re.compile(
    r"num_|training_|inference_|finish_reason|batch_size|prompt_truncated|max_prob|logprob"
)
LOG_LIKELIHOOD_METHODS = ("multiple_choice_separate", "language_modeling")
SIDECAR_NAMES = ("instances", "per_instance_stats", "display_requests", "scenario", "stats")

type InstanceStats = dict[tuple[Any, ...], dict[str, Any]]

# The main metric is `main_name` of the run group in HELM's `schema_*.yaml` files.
# Metric -> run groups and scenarios. A name also covers its subsets, as `mmlu` covers `mmlu_anatomy`.
# A scenario under two metrics has the earlier one where its run computes it.
SCENARIOS_BY_METRIC = {
    "final_number_exact_match": "gsm",
    "exact_match_indicator": "gsm dyck_language",
    "math_equiv_chain_of_thought": "math melt_math",
    "math_equiv": "math melt_math",
    "chain_of_thought_correctness": "gpqa mmlu_pro",
    "exact_match": "mmlu mmlu_pro gpqa commonsense hellaswag openbookqa truthful_qa blimp ewok thai_exam "
    "enem_challenge tweetsentbr winogrande_afr alghafa arabic_mmlu arabic_exams arabic_finance_mcq "
    "madinah_qa aratrust mbzuai_human_translated_arabic_mmlu infinite_bench_en_mc math_vista clear ehrshot "
    "head_qa medbullets med_mcqa medhallu pubmed_qa race_based_med n2c2_ct_matching shc indonli xnli "
    "indicxnli xcopa lindsea",
    "quasi_exact_match": "med_qa legalbench boolq imdb raft civil_comments wikifact babi_qa lsat_qa "
    "synthetic_reasoning legal_support entity_data_imputation entity_matching banking77 casehold "
    "cti_to_mitre legal_opinion_sentiment_classification arabic_finance_bool melt_question_answering "
    "melt_knowledge melt_synthetic_reasoning",
    "f1_score": "narrative_qa natural_qa quac",
    "f1_set_match": "synthetic_reasoning_natural melt_synthetic_reasoning_natural",
    "f1_strings": "wikitq",
    "squad_f1_score": "tydiqa xquad indicqa",
    "bleu_4": "wmt_14",
    "rouge_2": "summarization billsum_legal_summarization multilexsum_legal_summarization "
    "eurlexsum_legal_summarization",
    "rouge_l": "legal_contract_summarization sumosum infinite_bench_en_sum",
    "omni_math_accuracy": "omni_math",
    "ifeval_strict_accuracy": "ifeval",
    "ruler_string_match_part": "ruler_squad ruler_hotpotqa",
    "openai_mrcr_accuracy": "openai_mrcr",
    "execution_accuracy": "spider bird_sql",
    "program_accuracy": "fin_qa",
    "float_equiv": "conv_fin_qa_calc",
    "annotation_financebench_label_correct_answer": "financebench",
    "calculation_accuracy": "arabic_finance_calculation",
    "cleva_math_result_match": "cleva_mathematical_reasoning",
    "medcalc_bench_accuracy": "medcalc_bench",
    "medec_error_flag_accuracy": "medec",
    "ehr_sql_execution_accuracy": "ehr_sql",
    "mimiciv_billing_code_f1": "mimiciv_billing_code",
}


def is_log(head: Any) -> bool:
    if isinstance(head, list) and head:
        return has_keys(head[0], "instance_id", "predicted_text")
    return has_keys(head, "adapter_spec", "request_states")


def build_dataset(log: HarnessLog, head: Any) -> Dataset:
    has_state = isinstance(head, dict)
    spec = log.load_sidecar("run_spec.json") or {}
    resolve_sibling = log.file.resolve_sibling
    if not has_state and (resolve_sibling("scenario_state.json").path.is_file() or not spec):
        raise log.build_unusable_error(
            "HELM stores the questions and references in another file. "
            "Provide scenario_state.json, preferably in a zip of the run's whole directory."
        )
    adapter = (head if has_state else spec)["adapter_spec"]
    if adapter.get("method", "").startswith(LOG_LIKELIHOOD_METHODS):
        raise log.build_log_likelihood_error()
    directory = log.file.path.parent
    name = spec.get("name") or (directory.name if "model=" in directory.name else DEFAULT_TASK)
    log.file_index.sidecar_paths.update(resolve_sibling(f"{stem}.json").path for stem in SIDECAR_NAMES)
    load_states = _load_request_states if has_state else _load_displayed_states
    is_multiple_choice = adapter.get("method", "").startswith("multiple_choice")
    if any(map(_is_encrypted, head["request_states"] if has_state else load_states(log))):
        raise log.build_unusable_error(
            "this HELM run is encrypted, so its texts are placeholders. "
            "Decrypt it with HELM's decrypt_scenario_states.py, and provide the decrypted file."
        )
    if arguments := REQUEST_ARGUMENT.findall(name):
        log.add_note(f"run with {', '.join(arguments)}, and ranked with the other runs of its scenario.")

    def read_records() -> Iterator[ScoredRecord]:
        entries = [(f"request {number}", state) for number, state in enumerate(load_states(log), 1)]
        unperturbed = [entry for entry in entries if not _get_perturbation(entry[1]["instance"])]
        if 0 < len(unperturbed) < len(entries):
            log.add_note("perturbed instances are excluded, as they are from HELM's main metric.")
        parse_state = partial(_parse_state, _load_instance_stats(log), is_multiple_choice)
        return log.parse_entries(unperturbed or entries, parse_state)

    task = _parse_task_name(name)
    scenarios = [*(spec.get("groups") or ()), re.split("[:,-]", task)[0]]
    selector = partial(_select_scenario_metric, scenarios)
    return log.create_dataset(adapter["model"], task, log.file.name, read_records, selector)


def _parse_task_name(run_name: str) -> str:
    scenario, _, arguments = run_name.partition(":")
    scenario, arguments = (
        MODEL_ARGUMENT.sub("", REQUEST_ARGUMENT.sub("", part)).strip(",")
        for part in (scenario, f",{arguments}")
    )
    return f"{scenario}:{arguments}" if arguments else scenario


def _is_encrypted(state: dict[str, Any]) -> bool:
    instance, completions = state["instance"], (state.get("result") or {}).get("completions") or ()
    parts = [instance["input"], *(reference["output"] for reference in instance["references"]), *completions]
    return any(ENCRYPTED_TEXT.fullmatch(part["text"] or "") for part in parts)


def _load_request_states(log: HarnessLog) -> list[dict[str, Any]]:
    return load_json_document(log.file)["request_states"]


def _load_displayed_states(log: HarnessLog) -> list[dict[str, Any]]:
    instances = log.load_sidecar("instances.json")
    if instances is None:
        raise log.build_unusable_error("its questions are in instances.json, which is missing.")
    by_id = {(instance["id"], _get_perturbation(instance)): instance for instance in instances}
    return [
        {
            "instance": by_id[prediction["instance_id"], _get_perturbation(prediction)],
            "train_trial_index": prediction.get("train_trial_index", 0),
            "result": {"completions": [{"text": prediction["predicted_text"]}]},
        }
        for prediction in load_json_document(log.file)
    ]


def _get_perturbation(record: dict[str, Any]) -> str:
    return (record.get("perturbation") or {}).get("name", "")


def _load_instance_stats(log: HarnessLog) -> InstanceStats:
    instance_stats: InstanceStats = {}
    for file_name in ("display_predictions.json", "per_instance_stats.json"):
        for record in log.load_sidecar(file_name) or []:
            stats = record["stats"]
            if isinstance(stats, list):
                stats = {stat["name"]["name"]: stat.get("mean") for stat in stats}
            key = record["instance_id"], _get_perturbation(record), record.get("train_trial_index", 0)
            scores = {name: stats[name] for name in stats if not NON_VERDICT_STAT.match(name)}
            instance_stats.setdefault(key, {}).update(scores)
    if not instance_stats:
        log.add_note("HELM's scores are in other files. Provide the run's whole directory or a zip of it.")
    return instance_stats


def _parse_state(
    instance_stats: InstanceStats, is_multiple_choice: bool, position: Position, state: dict[str, Any]
) -> ScoredRecord:
    instance, completions = state["instance"], (state.get("result") or {}).get("completions")
    texts = [reference["output"]["text"] for reference in instance["references"]]
    correct = [item["output"]["text"] for item in instance["references"] if "correct" in item["tags"]]
    choices = tuple((state.get("output_mapping") or {}).values() or (texts if is_multiple_choice else ()))
    if choices:
        correct = [format_option(index, choices) for index, text in enumerate(choices) if text in correct]
    # A perturbed instance keeps its id, though it is another question.
    perturbation = _get_perturbation(instance)
    question_id = f"{instance['id']}/{perturbation}" if perturbation else instance["id"]
    output = completions[0]["text"] if completions else None
    question = instance["input"]["text"]
    finish_reason = completions[0].get("finish_reason") if completions else None
    record = RawRecord(
        position,
        question,
        correct,
        output,
        id=question_id,
        choices=list(choices),
        finish_reason=finish_reason,
    )
    return record, instance_stats.get((instance["id"], perturbation, state.get("train_trial_index", 0)), {})


def _select_scenario_metric(scenarios: Iterable[str], names: Sequence[str]) -> str | None:
    """Return the main metric, among `names`, of the first of `scenarios` that has a known one."""
    for scenario in scenarios:
        metrics: list[str] = []
        while scenario and not metrics:
            metrics = [metric for metric, groups in SCENARIOS_BY_METRIC.items() if scenario in groups.split()]
            scenario = scenario.rpartition("_")[0]
        if metrics:
            return next((metric for metric in metrics if metric in names), None)
    return None
