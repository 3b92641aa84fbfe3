"""Units of time, and of dose equivalent and its rate."""

import re

from pertinent.core.errors import InputError

SECONDS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
}
# Keyboards give the micro sign, the Greek letter or a plain u.
_PREFIXES = {"p": 1e-12, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "": 1.0}
_DOSE = re.compile(rf"([{''.join(_PREFIXES)}]?)((?i:Sv|rem))")


def conversion(unit: str, per: str | None, wanted: str | None) -> tuple[float, str]:
    """The factor from `unit` per `per` to `wanted`, and the resulting unit.

    A dose that is no dose equivalent, such as one in Gy, stays as it is.

    >>> factor, unit = conversion("pSv", "s", "µSv/h")
    >>> round(factor, 6), unit
    (0.0036, 'µSv/h')
    """
    rate = f"/{per}" if per else ""
    if wanted is None:
        return 1.0, unit + rate
    amount, slash, time = (part.strip() for part in str(wanted).partition("/"))
    have, want = _sieverts(unit), _sieverts(amount)
    if want is None or (slash and time.lower() not in SECONDS):
        raise InputError(f"Give dose_unit as, say, 'µSv/h', 'mrem/h' or 'nSv', not {wanted!r}.")
    if slash and str(per).lower() not in SECONDS:
        raise InputError(
            f"A dose in {wanted} needs readings that are rates. Give per = 's', 'min' or 'h', or "
            "the `times` for which they were counted."
        )
    if have is None:
        return 1.0, unit + rate
    if not slash:
        return have / want, amount + rate
    return have / want * SECONDS[time.lower()] / SECONDS[str(per).lower()], f"{amount}/{time}"


def _sieverts(unit: str) -> float | None:
    match = _DOSE.fullmatch(unit)
    return _PREFIXES[match[1]] * (0.01 if match[2].lower() == "rem" else 1) if match else None
