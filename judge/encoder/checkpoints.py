"""Locates a checkpoint by name or path and fingerprints it, without loading its weights."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from judge.encoder.layouts import SPEC_FILE, InputSpec, Layout, Tier
from judge.errors import JudgeUnavailableError

BUILT_IN_CHECKPOINT = "built-in"
PAPER_CHECKPOINT = "artefactory/BERTJudge"
NAMED_CHECKPOINTS = {
    BUILT_IN_CHECKPOINT: "Recount's built-in judge",
    PAPER_CHECKPOINT: "The paper's BERTJudge (EuroBERT-210m)",
}
BUILT_IN_DIRECTORY = Path(__file__).parents[1] / "builtin"
CONFIG_FILE = "config.json"
ADAPTER_CONFIG_FILE = "adapter_config.json"
FINGERPRINTED_SUFFIXES = {".bin", ".json", ".model", ".py", ".safetensors", ".txt"}


@dataclass(frozen=True)
class ModelSource:
    """A local directory, or a Hub repository pinned to one commit."""

    location: str
    # None for a local directory.
    commit: str | None
    fingerprint: str
    # For a Hub repository, this snapshot may contain only the configuration files.
    directory: Path

    def has_file(self, name: str) -> bool:
        return (self.directory / name).is_file()

    def read_json(self, name: str) -> dict[str, Any]:
        if not self.has_file(name):
            raise JudgeUnavailableError(f"{self.location} is not a model: {name} is missing.")
        try:
            return dict(json.loads((self.directory / name).read_bytes()))
        except (TypeError, ValueError) as error:
            raise JudgeUnavailableError(f"{self.directory / name} is not a JSON object.") from error


@dataclass(frozen=True)
class Checkpoint:
    name: str
    spec: InputSpec
    model: ModelSource
    adapter: ModelSource | None

    @property
    def fingerprint(self) -> str:
        # A storage format: changing this text expires every stored encoder verdict and exported graph.
        layout = self.spec.layout.value
        adapter = f"'{self.adapter.fingerprint}'" if self.adapter else "None"
        identity = (
            f"(InputSpec(layout=<Layout.{layout.upper().replace('-', '_')}: '{layout}'>, "
            f"max_length={self.spec.max_length}, temperature={self.spec.temperature}), "
            f"'{self.model.fingerprint}', {adapter})"
        )
        return hashlib.sha256(identity.encode()).hexdigest()[:16]


def find_checkpoint(checkpoint: str) -> Checkpoint:
    """Resolve a named checkpoint, a directory or a Hub name. A suffix like "#paper" sets the layout."""
    name, _, suffix = checkpoint.rpartition("#")
    name, explicit_layout = (name, Layout(suffix)) if name and suffix in list(Layout) else (checkpoint, None)
    source = find_source(str(BUILT_IN_DIRECTORY) if name == BUILT_IN_CHECKPOINT else name, "checkpoint")
    spec = _resolve_spec(name, source, explicit_layout)
    display_name = name if source.commit or name == BUILT_IN_CHECKPOINT else Path(source.location).name
    if not source.has_file(ADAPTER_CONFIG_FILE):
        return Checkpoint(display_name, spec, source, None)
    config = source.read_json(ADAPTER_CONFIG_FILE)
    base_name = config.get("base_model_name_or_path")
    if not isinstance(base_name, str):
        raise JudgeUnavailableError(f"The {ADAPTER_CONFIG_FILE} of {name} has no base_model_name_or_path.")
    return Checkpoint(
        display_name, spec, find_source(base_name, "base model", config.get("revision")), source
    )


def find_source(location: str, role: str, revision: str | None = None) -> ModelSource:
    """Resolve a directory or Hub name. `role`, such as "base model", is its description in error messages."""
    directory = Path(location).expanduser()
    if location and directory.is_dir():
        directory = directory.resolve()
        paths = sorted(path for path in directory.iterdir() if path.suffix in FINGERPRINTED_SUFFIXES)
        file_states = tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths)
        return ModelSource(str(directory), None, _hash_files(file_states), directory)
    file_names = [CONFIG_FILE, ADAPTER_CONFIG_FILE, SPEC_FILE] if role == "checkpoint" else [CONFIG_FILE]
    try:
        snapshot = _fetch_snapshot(location, revision, file_names)
    except ValueError as error:
        raise JudgeUnavailableError(
            f"The {role} {location} is neither a directory nor a name on the Hugging Face Hub."
        ) from error
    except OSError as error:
        raise JudgeUnavailableError(
            f"The {role} {location} is not cached and could not be downloaded from the "
            "Hugging Face Hub. Check the name and the connection, and set HF_TOKEN if it is private."
        ) from error
    # The Hub cache names each snapshot directory after its commit.
    return ModelSource(location, snapshot.name, snapshot.name, snapshot)


def find_tier_source(checkpoint: Checkpoint, tier: Tier) -> ModelSource:
    """Resolve the subdirectory of `checkpoint` that holds `tier`. Its base model is not resolved."""
    source = checkpoint.adapter or checkpoint.model
    if not source.has_file(f"{tier}/{SPEC_FILE}"):
        raise JudgeUnavailableError(
            f"The checkpoint {checkpoint.name} declares the tier {tier}, but {source.directory / tier} "
            f"has no {SPEC_FILE}. A checkpoint with tiers must be a complete local directory."
        )
    return find_source(str(source.directory / tier), "checkpoint")


def find_commit(location: str) -> str | None:
    """Return the commit of a Hub model as `find_source` pins it. None for a directory or an unknown name."""
    if Path(location).expanduser().is_dir():
        return None
    try:
        return _fetch_snapshot(location, None, [CONFIG_FILE]).name
    except (OSError, ValueError):
        return None


def _resolve_spec(name: str, source: ModelSource, explicit_layout: Layout | None) -> InputSpec:
    if source.has_file(SPEC_FILE):
        spec = InputSpec.read(source.directory / SPEC_FILE)
        return replace(spec, layout=explicit_layout or spec.layout)
    if explicit_layout or name == PAPER_CHECKPOINT:
        return InputSpec(explicit_layout or Layout.PAPER)
    raise JudgeUnavailableError(
        f"The checkpoint {name} has no {SPEC_FILE}, so its input layout is unknown. "
        f"Add that file, or append the layout to the name, as in {name}#paper. "
        f"The layouts are {', '.join(Layout)}."
    )


@lru_cache(maxsize=32)
def _hash_files(file_states: tuple[tuple[Path, int, int], ...]) -> str:
    """Hash the files' names and contents. Sizes and modification times serve only as the cache key."""
    digest = hashlib.sha256()
    for path, _size, _modified_ns in file_states:
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _fetch_snapshot(repository: str, revision: str | None, file_names: list[str]) -> Path:
    """Return the snapshot directory. A cached commit is preferred, for offline use and stable verdicts."""
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(repository, name, revision=revision) for name in file_names]
    cached_snapshots = [Path(path).parent for path in paths if isinstance(path, str)]
    if len(cached_snapshots) == len(file_names):
        return cached_snapshots[0]
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    commit = cached_snapshots[0].name if cached_snapshots else revision
    with disable_progress_bars():
        return Path(snapshot_download(repository, revision=commit, allow_patterns=file_names))
