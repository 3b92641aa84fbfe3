"""A response from the simulated events of a ROOT tree, a part at a time."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import InputError
from pertinent.io.disk import PathLike, reading
from pertinent.io.files import Files

if TYPE_CHECKING:
    from pertinent.core.response import Response

_CHUNK = 2**20


def read_response(
    tree: PathLike | Sequence[PathLike],
    *,
    truth: str | Sequence[str],
    reco: str | Sequence[str],
    truth_bins: Any,
    reco_bins: Any,
    weights: str | None = None,
    reco_weights: str | None = None,
    is_signal: str | None = None,
    is_selected: str | None = None,
    scale: float | None = None,
    files: Files | None = None,
) -> "Response":
    """From ``file.root:tree``, or a list of them, in memory that does not grow with the events.

    `truth` and `reco` name a branch for each dimension. An event is absent at a level where its
    value is NaN or outside the bins, or where the branch `is_signal` or `is_selected` is zero.
    """
    from pertinent.core.response import Response
    from pertinent.io.root import RootFile, branch_values, is_tree

    def chunks(opened: Files) -> Iterator[tuple[Array | None, ...]]:
        for reference in tree if isinstance(tree, list | tuple) else [tree]:
            document, name = opened.locate(reference)  # type: ignore[arg-type]
            if (
                not isinstance(document, RootFile)
                or name is None
                or not is_tree(document.object(name))
            ):
                raise InputError(f"{reference} is not a tree. Name one, as in 'file.root:events'.")
            for start in range(0, document.object(name).num_entries, _CHUNK):
                yield chunk(document, name, start)

    def chunk(document: RootFile, name: str, start: int) -> tuple[Array | None, ...]:
        def branch(key: str) -> Array:
            label = f"{document.path}:{name}/{key}"
            with reading(label, "readable by uproot"):
                return branch_values(document.object(f"{name}/{key}"), label, start, start + _CHUNK)

        def level(keys: str | Sequence[str], flag: str | None) -> Array:
            places = np.column_stack(
                [branch(k) for k in ([keys] if isinstance(keys, str) else keys)]
            )
            if flag is not None:
                places[branch(flag) == 0] = np.nan
            return places

        sizes = (None if key is None else branch(key) for key in (weights, reco_weights))
        return level(truth, is_signal), level(reco, is_selected), *sizes

    with Files() as own:
        parts = chunks(files or own)
        return Response.from_chunks(parts, truth_bins=truth_bins, reco_bins=reco_bins, scale=scale)
