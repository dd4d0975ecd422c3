"""The only use of `fastembed`: texts as vectors of length one."""

import os
import threading
from functools import cache
from typing import TYPE_CHECKING, Any

import stepscope as ss
from stepscope.agents.extras import import_extra
from stepscope_resources.home import cache_folder

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_loading = threading.Lock()  # so that two threads do not download and load a model twice


@cache
def _load(model: str) -> Any:
    embedder = import_extra("fastembed", "embeddings").TextEmbedding
    if model == DEFAULT_MODEL and all(each["model"] != model for each in embedder.list_supported_models()):
        kinds = import_extra("fastembed.common.model_description", "embeddings")
        embedder.add_custom_model(model, kinds.PoolingType.MEAN, True, kinds.ModelSource(hf=model), dim=384)
    # fastembed's own default is among the temporary files.
    folder = os.environ.get("FASTEMBED_CACHE_PATH") or cache_folder() / "embeddings"
    try:
        return embedder(model, cache_dir=str(folder))
    except (ValueError, OSError) as error:
        raise ss.StepscopeError(f"The embedding model {model} could not be loaded: {error}") from None


def embed(model: str, texts: list[str], *, is_query: bool = False) -> "NDArray[float32]":
    import numpy as np

    with _loading:
        embedder = _load(model)
    texts = [text.encode(errors="replace").decode() for text in texts]
    embed_texts = embedder.query_embed if is_query else embedder.passage_embed
    vectors = np.array(list(embed_texts(texts)), "<f4")
    unit: NDArray[float32] = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-12))
    return unit
