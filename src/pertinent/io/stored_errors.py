"""From the errors that a file stores beside its values, to sources."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from pertinent.core.arrays import Array
from pertinent.core.errors import listed
from pertinent.core.findings import Finding
from pertinent.io.document import UNLABELLED, Errors

_TOTAL = re.compile(r"tot(al)?([ _,-]*(unc\w*|err\w*))?\.?|stat\.? ?[+⊕] ?syst?\.?", re.IGNORECASE)
_INDEPENDENT = re.compile(r"stat|uncor", re.IGNORECASE)
_LUMPED = re.compile(
    r"rest|(tot(al)?\W*)?sys(t|tematics?)?(\W*(tot(al)?|unc\w*|err\w*))?\.?", re.IGNORECASE
)


def is_total(label: str) -> bool:
    """Whether `label` stands for the sum of all sources."""
    return bool(_TOTAL.fullmatch(label))


def _sides(errors: Errors) -> tuple[Array, Array]:
    """The changes up and down, where a side that is absent mirrors the other."""
    plus, minus = errors.plus, -errors.plus if errors.minus is None else errors.minus
    plus, minus = np.where(np.isnan(plus), -minus, plus), np.where(np.isnan(minus), -plus, minus)
    return np.where(np.isnan(plus), 0.0, plus), np.where(np.isnan(minus), 0.0, minus)


def symmetrised(errors: Errors, rule: str) -> Array:
    """One signed shift a bin: the root mean square of the sides, their mean, or the larger."""
    if errors.minus is None:
        return np.where(np.isnan(errors.plus), 0.0, errors.plus)
    plus, minus = _sides(errors)
    up, down = np.abs(plus), np.abs(minus)
    sizes = {
        "rms": np.hypot(up, down) / np.sqrt(2),
        "mean": (up + down) / 2,
        "larger": np.maximum(up, down),
    }
    size = np.where(up == down, up, sizes[rule])
    return np.asarray(np.copysign(size, np.where(up >= down, plus, -minus)))


def shifts(errors: Errors, rule: str) -> Array:
    """The shifts of a source that moves all bins together, ``(n,)`` or ``(n, 2)``.

    The mean of the two variations' outer products is the covariance. It is linear in each, so it
    keeps a normalisation that both obey, and it does not vanish where both go the same way.
    """
    plus, minus = _sides(errors)
    if rule != "rms" or np.array_equal(plus, -minus):
        return symmetrised(errors, rule)
    return np.stack([(plus - minus) / 2, (plus + minus) / 2], axis=-1)


def absolute(errors: Errors, values: Array) -> Errors:
    """The errors in the units of the values."""
    return scaled(errors, values, relative=False) if errors.relative else errors


def scaled(errors: Errors, factor: Array | float, relative: bool) -> Errors:
    """The errors times `factor`."""
    minus = None if errors.minus is None else errors.minus * factor
    return replace(errors, plus=errors.plus * factor, minus=minus, relative=relative)


def combined(parts: Iterable[Errors], values: Array, rule: str) -> Errors:
    """The sum in quadrature, which is relative if all its parts are."""
    each = list(parts)
    relative = all(part.relative for part in each)
    sizes = [symmetrised(part if relative else absolute(part, values), rule) for part in each]
    return Errors(np.hypot.reduce(np.abs(sizes), axis=0), None, relative, False)


def _size(parts: Iterable[Errors], values: Array, rule: str) -> Array:
    return np.asarray(np.abs(absolute(combined(parts, values, rule), values).plus))


def with_total_named(own: dict[str, Errors], values: Array, rule: str) -> dict[str, Errors]:
    """The errors, of which one without a label is called total if it is the sum of the others."""
    others = {label: errors for label, errors in own.items() if label != UNLABELLED}
    if not 2 <= len(others) < len(own) or any(map(is_total, others)):
        return own
    whole, known = _size([own[UNLABELLED]], values, rule), _size(others.values(), values, rule)
    return others | {"total": own[UNLABELLED]} if np.allclose(whole, known, 0.05, 0) else own


def rest(total: Errors, parts: Iterable[Errors], values: Array, rule: str) -> Errors | None:
    """What a total error holds besides its parts, if that is more than rounding."""
    whole, known = _size([total], values, rule), _size(parts, values, rule)
    if np.mean(whole > 1.05 * known) <= 0.5:
        return None
    return Errors(np.sqrt(np.maximum(whole**2 - known**2, 0)))


def is_shared(label: str, errors: Errors, rule: str) -> tuple[bool, bool]:
    """Whether the errors move all bins together, and whether that is only our assumption."""
    if errors.shared is not None:
        return errors.shared, False
    if label == UNLABELLED or is_total(label) or _INDEPENDENT.search(label):
        return False, False
    # A lumped systematic error is a sum in quadrature: it has lost the signs that a shift needs.
    lumped = _LUMPED.fullmatch(label) and not (symmetrised(errors, rule) < 0).any()
    return not lumped, errors.plus.size > 1


def assumption_findings(assumed: Mapping[str, bool]) -> list[Finding]:
    """What was assumed about correlations, given which labels were taken as shared."""
    found = []
    for shared, words in ((True, "fully correlated between"), (False, "independent between")):
        if labels := [label for label, taken in assumed.items() if taken == shared]:
            message = (
                f"The file does not say how {listed(map(repr, labels))} correlates bins, so it is "
                f"taken as {words} them. Settle it with sources = {{{labels[0]!r} = "
                f"{{shared = {str(shared).lower()}}}}}, or give a correlation or covariance."
            )
            found.append(
                Finding("correlation_assumed", "warning", message, {"sources": tuple(labels)})
            )
    return found


def asymmetry_findings(used: Mapping[str, Errors], rule: str) -> list[Finding]:
    """Which errors had to be made symmetric."""
    uneven, one_sided = [], []
    for label, errors in used.items():
        if errors.minus is not None:
            plus, minus = _sides(errors)
            uneven += [label] * bool((plus != -minus).any())
            one_sided += [label] * bool((np.isnan(errors.plus) != np.isnan(errors.minus)).any())
    found = []
    if uneven:
        taken = "root mean square" if rule == "rms" else rule
        other = "rms" if rule == "larger" else "larger"
        message = (
            f"The errors {listed(map(repr, uneven), 4)} are asymmetric, and the {taken} of their "
            f'two sides is used. To see whether that matters, try asymmetric = "{other}".'
        )
        found.append(Finding("asymmetric_errors", "info", message, {"sources": tuple(uneven)}))
    if one_sided:
        message = (
            f"The errors {listed(map(repr, one_sided), 4)} are one-sided. The side that is given "
            "is used, at its full size, in both directions."
        )
        found.append(Finding("one_sided_errors", "info", message, {"sources": tuple(one_sided)}))
    return found
