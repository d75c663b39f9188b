"""The schema of a training config. The field names are the TOML keys that docs/training.md documents."""

import os
import tomllib
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, TypeAdapter, ValidationError

from judge.encoder import BUILT_IN_CHECKPOINT
from judge.encoder.layouts import MIN_SEQUENCE_LENGTH, Layout, Tier
from judge.errors import RecountError
from judge.types import Kind

BUNDLED_CONFIGS_DIRECTORY = Path(__file__).parent / "configs"
DEFAULT_MAX_LENGTH = 192

type FractionBelowOne = Annotated[float, Field(ge=0, lt=1)]


class _Section:
    # A misspelt key must be an error, or its default would apply silently.
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012


@dataclass(frozen=True)
class TaskConfig(_Section):
    """A task's data source, and the Jinja expressions that extract its fields from a row."""

    name: str
    kind: Kind
    dataset: str | None = None
    subsets: tuple[str, ...] = ()
    split: str = "train"
    files: tuple[Path, ...] = ()
    where: str = "true"
    question: str = "question"
    reference: str = "reference"
    context: str | None = None
    # If set, `reference` evaluates to the zero-based index of the correct choice.
    choices: str | None = None
    shuffle_choices: bool = False

    def __post_init__(self) -> None:
        if bool(self.dataset) == bool(self.files):
            raise ValueError("set exactly one of dataset and files")


@dataclass(frozen=True)
class ModelConfig(_Section):
    name: str
    url: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    batch_size: PositiveInt = 16


@dataclass(frozen=True)
class GenerateConfig(_Section):
    # A string names a task in tasks.toml, with an optional split: "gsm8k:train".
    tasks: Annotated[tuple[str | TaskConfig, ...], Field(min_length=1)]
    models: Annotated[tuple[ModelConfig, ...], Field(min_length=1)]
    instruction: str = 'End your response with "Final answer: X", where X is your answer.'
    max_questions: PositiveInt | None = None
    max_new_tokens: PositiveInt = 2048


@dataclass(frozen=True)
class LabelConfig(_Section):
    model: str
    url: str | None = None


@dataclass(frozen=True)
class MixConfig(_Section):
    labelled: tuple[Path, ...] = ()
    public_data: Path | None = None
    exclude: tuple[Path, ...] = ()
    held_out_models: tuple[str, ...] = ()
    held_out_tasks: tuple[str, ...] = ()
    max_per_task: PositiveInt | None = None
    max_per_task_and_model: PositiveInt | None = None
    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.05


@dataclass(frozen=True)
class FineTuneConfig(_Section):
    # An encoder's Hub name or directory, an adapter's directory, or "built-in".
    base: str = BUILT_IN_CHECKPOINT
    # A local copy of the base encoder, for offline training. The saved adapter still refers to `base`.
    base_folder: Path | None = None
    # None selects the value of the adapter in `base`, or else DEFAULT_MAX_LENGTH.
    max_length: Annotated[int, Field(ge=MIN_SEQUENCE_LENGTH)] | None = None
    # 0 trains all weights. An adapter in `base` retains its rank and target modules.
    lora_rank: NonNegativeInt = 32
    lora_targets: tuple[str, ...] = ()
    epochs: PositiveFloat = 1.0
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 5e-4
    warmup_share: FractionBelowOne = 0.05
    weight_decay: float = 0.0
    # None selects the base encoder's value. On a CPU, 0 reduces the training time by a quarter.
    dropout: FractionBelowOne | None = None
    # None enables bf16 if the GPU supports it.
    bf16: bool | None = None
    save_steps: PositiveInt = 1000
    # Each run shuffles the rows with a different seed. The runs' weights are averaged.
    runs: PositiveInt = 1


@dataclass(frozen=True)
class TierConfig(FineTuneConfig):
    """The fine-tuning of a further encoder, and its share of the mix."""

    layout: Layout = Layout.ENTAILMENT
    # Empty selects every task.
    tasks: tuple[str, ...] = ()
    max_per_task: PositiveInt | None = None


@dataclass(frozen=True)
class EvaluateConfig(_Section):
    files: tuple[Path, ...] = ()
    # Data attribution for the model card, in Markdown.
    credits: str = ""


@dataclass(frozen=True)
class TrainingConfig(_Section):
    seed: int = 0
    layout: Layout = Layout.EVIDENCE
    generate: GenerateConfig | None = None
    label: LabelConfig | None = None
    mix: MixConfig = MixConfig()
    fine_tune: FineTuneConfig = FineTuneConfig()
    large: TierConfig | None = None
    multilingual: TierConfig | None = None
    evaluate: EvaluateConfig = EvaluateConfig()

    @property
    def tiers(self) -> dict[Tier, TierConfig]:
        sections = {Tier.LARGE: self.large, Tier.MULTILINGUAL: self.multilingual}
        return {tier: section for tier, section in sections.items() if section}

    def select_tier(self, tier: Tier) -> "TrainingConfig":
        """Return the config that trains only the encoder of `tier`."""
        section = self.tiers[tier]
        return replace(self, layout=section.layout, fine_tune=section, large=None, multilingual=None)


def find_config(name_or_path: str) -> Path:
    bundled_paths = {path.stem: path for path in sorted(BUNDLED_CONFIGS_DIRECTORY.glob("*.toml"))}
    path = bundled_paths.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise RecountError(f"{name_or_path} is not a file or a bundled config ({', '.join(bundled_paths)}).")
    return path


def load_config(path: Path) -> TrainingConfig:
    return _resolve_paths(parse_toml(path, TrainingConfig), path.parent)


def parse_toml(path: Path, schema: Any) -> Any:
    """Return the TOML file at `path`, validated as an instance of the type `schema`."""
    try:
        return TypeAdapter(schema).validate_python(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise RecountError(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        messages = (f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors())
        raise RecountError("\n  ".join([f"{path} has invalid settings:", *messages])) from error


def _resolve_paths(value: Any, directory: Path) -> Any:
    """Expand environment variables in each path within `value`, and resolve it against `directory`."""
    if isinstance(value, Path):
        return directory / Path(os.path.expandvars(value)).expanduser()
    if isinstance(value, tuple):
        return tuple(_resolve_paths(item, directory) for item in value)
    if isinstance(value, _Section) and is_dataclass(value):
        names = [field.name for field in fields(value)]
        return replace(value, **{name: _resolve_paths(getattr(value, name), directory) for name in names})
    return value
