"""YAML as dicts, lists and strings, within limits on nesting and aliases."""

from typing import Any

import yaml

from pertinent.core.errors import InputError
from pertinent.io.disk import decoded, within

MOST_BYTES = 2**28
MOST_DEPTH = 50
MOST_ALIASED = 5_000_000


def documents(data: bytes, label: str) -> list[Any]:
    """Each document in `data`. Scalars stay text, since PyYAML takes ``1e-38`` for text anyway.

    Building from the parser's events is several times quicker than PyYAML's own loader, and lets
    the limits act before anything is expanded.
    """
    within(len(data), MOST_BYTES, label)
    text = decoded(data)
    parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)
    try:
        return _built(parser.get_event, label)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = "" if mark is None else f", line {mark.line + 1}"
        problem = getattr(error, "problem", None) or getattr(error, "reason", "unreadable")
        if "nesting" in problem:  # libyaml looks ahead, and meets its own limit before ours
            raise _too_deep(label) from None
        line = "".join(text.splitlines()[mark.line :][:1]) if mark else ""
        at = f", at {line[:60]!r}" if line else ""
        raise InputError(
            f"{label}{where} is cut short, or not YAML ({problem}{at}). Correct it, or copy it "
            "again."
        ) from None
    finally:
        parser.dispose()


def _too_deep(label: str) -> InputError:
    return InputError(f"{label} is nested more than {MOST_DEPTH} levels deep, which is the limit.")


def _built(next_event: Any, label: str) -> list[Any]:
    scalar, mapping_end, sequence_end = (
        yaml.ScalarEvent,
        yaml.MappingEndEvent,
        yaml.SequenceEndEvent,
    )
    starts = (yaml.MappingStartEvent, yaml.SequenceStartEvent)
    current: list[Any] = []
    unfinished: list[tuple[list[Any], str | None, int]] = []
    anchors: dict[str, tuple[Any, int]] = {}
    nodes = aliased = 0
    while (event := next_event()) is not None:
        kind = type(event)
        nodes += 1
        if kind is scalar:
            current.append(event.value)
            if event.anchor:
                anchors[event.anchor] = event.value, 1
        elif kind in starts:
            unfinished.append((current, event.anchor, nodes))
            current = []
            if len(unfinished) > MOST_DEPTH:
                raise _too_deep(label)
        elif kind is mapping_end or kind is sequence_end:
            done = _mapping(current, label) if kind is mapping_end else current
            current, anchor, first = unfinished.pop()
            current.append(done)
            if anchor:
                anchors[anchor] = done, nodes - first
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise InputError(f"{label} uses the alias *{event.anchor} before it is defined.")
            done, size = anchors[event.anchor]
            current.append(done)
            nodes, aliased = nodes + size, aliased + size
            if aliased > MOST_ALIASED:
                raise InputError(
                    f"The aliases in {label} stand for more than {MOST_ALIASED:,} entries, which "
                    "is the limit."
                )
    return current


def _mapping(parts: list[Any], label: str) -> dict[str, Any]:
    try:
        if len(parts) == 2 and parts[0] != "<<":
            return {parts[0]: parts[1]}
        mapping = dict(zip(parts[::2], parts[1::2], strict=True))
        if "<<" in mapping:
            merged = mapping.pop("<<")
            for other in merged if isinstance(merged, list) else [merged]:
                mapping = {**other, **mapping}
    except TypeError:
        raise InputError(f"{label} has a list or table where a key belongs.") from None
    return mapping
