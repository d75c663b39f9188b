"""The process-wide cache of loaded models. `MODEL_CACHE.clear()` releases them."""

from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from threading import Lock
from typing import Any


class ModelCache:
    """One LRU cache per model family, so that loading an LLM neither evicts nor blocks the encoders."""

    def __init__(self, capacities: Mapping[str, int]) -> None:
        self._caches = {family: lru_cache(capacity)(_load_model) for family, capacity in capacities.items()}
        self._locks = {family: Lock() for family in capacities}

    def get_or_load[Model](self, family: str, loader: Callable[..., Model], *arguments: Hashable) -> Model:
        """Return the cached result of `loader(*arguments)`. Concurrent callers load it only once."""
        with self._locks[family]:
            return self._caches[family](loader, *arguments)

    def clear(self) -> None:
        for cache in self._caches.values():
            cache.cache_clear()


def _load_model(loader: Callable[..., Any], *arguments: Hashable) -> Any:
    return loader(*arguments)


MODEL_CACHE = ModelCache({"encoder": 4, "llm": 1})
