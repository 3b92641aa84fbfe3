"""From sphere readings to dose."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from pertinent.core.arrays import Array, numbers
from pertinent.core.errors import InputError, unknown
from pertinent.core.findings import Finding, ranked
from pertinent.core.sources import Shared
from pertinent.core.statistics import sigmas
from pertinent.neutron import review
from pertinent.neutron.coefficients import (
    GEOMETRIES,
    DoseCoefficients,
    ambient_coefficients,
    effective_coefficients,
    effective_name,
)
from pertinent.neutron.energy import NeutronSpectrum
from pertinent.neutron.readings import Detectors, Field
from pertinent.neutron.result import AMBIENT, Dose, integrated, mean_energy
from pertinent.neutron.shapes import physics_prior
from pertinent.neutron.spectrometer import Spectrometer
from pertinent.neutron.suspects import suspects
from pertinent.neutron.units import SECONDS, conversion
from pertinent.unfolding import IterativeBayes, Method, Unfolded, unfold
from pertinent.unfolding.gravel import GRAVEL
from pertinent.unfolding.learned_prior.method import LearnedPrior
from pertinent.unfolding.maxed import MAXED
from pertinent.unfolding.ssr import SSR

METHODS: Mapping[str, Method | None] = {
    "LearnedPrior": None,
    "SSR": SSR(),
    "MLEM": IterativeBayes(1000),
    "GRAVEL": GRAVEL(),
    "MAXED": MAXED(),
}


def dose(
    readings: Mapping[str, float] | Field,
    spectrometer: Spectrometer,
    method: Method | str | None = None,
    *,
    errors: Mapping[str, float] | None = None,
    relative_error: float | Mapping[str, float] | None = None,
    counts: bool | None = None,
    times: float | Mapping[str, float] | None = None,
    calibration: float = 0.0,
    exclude: str | Iterable[str] = (),
    default: NeutronSpectrum | None = None,
    training: NeutronSpectrum | None = None,
    high_energy: bool = False,
    max_energy: float | None = None,
    coefficients: Mapping[str, DoseCoefficients] | None = None,
    level: float = 0.9,
    per: str | None = None,
    dose_unit: str | None = None,
) -> Dose:
    """The spectrum, fluence, mean energy and doses behind `readings`, given by detector name.

    Each reading has its own error: absolute `errors`, a `relative_error` (0.03 for 3%), Poisson
    errors if they are `counts`, or several of these. `calibration` is a relative error that all
    share. Detectors in `exclude` are left out. A `Field`, as `pertinent.io.spheres` reads it,
    brings the errors and times of its table.

    `method` is ``"SSR"``, ``"MLEM"``, ``"GRAVEL"`` or ``"MAXED"``, which start from the `default`
    spectrum (flat in lethargy if None), or any unfolding method. Without one it is `LearnedPrior`
    on the `training` spectra, or else on `physics_shapes`. That prior also gives every other
    method the part of its intervals that the spheres cannot see.

    `high_energy` says that the field reaches above 20 MeV, as at an accelerator or in flight, and
    `max_energy` (MeV) where it is known to end. `coefficients` adds doses of your own by name.
    Intervals hold at `level`.

    If readings are rates, `per` names their unit, as ``"s"``. If they were collected over `times`
    in seconds, the results are per second. Doses are in pSv, or in a `dose_unit` like ``"µSv/h"``.
    """
    sigmas(level)
    if not 0 <= numbers(calibration, "the calibration") < 1:
        raise InputError(f"The calibration is a fraction, such as 0.04, not {calibration}.")
    field = readings if isinstance(readings, Field) else Field(readings)
    if not isinstance(spectrometer, Spectrometer) or not hasattr(field.readings, "keys"):
        raise InputError(
            "Give the readings as {detector name: reading} or as one Field, then a Spectrometer. "
            "For files, use read_fields and read_spectrometer of pertinent.io.spheres."
        )
    field = field.completed(errors=errors, relative_error=relative_error, times=times)
    left_out = spectrometer.rows([exclude] if isinstance(exclude, str) else exclude, "exclusions")
    rows = sorted(set(spectrometer.rows(dict(field.readings))) - set(left_out))
    if len(rows) < 2:
        raise InputError(f"A spectrum needs at least two readings, and there are {len(rows)}.")
    if field.times is not None and SECONDS.get((per := per or "s").lower()) != 1:
        raise InputError(f"Counting times are in seconds, so leave out per = {per!r}.")
    detectors = Detectors(spectrometer, rows)
    data = detectors.measurement(field, field.counts if counts is None else counts)
    used = detectors.exposed(field.times)
    used = used if max_energy is None else used.below(max_energy)
    edges = used.edges

    if training is None:
        prior = physics_prior(edges, high_energy=high_energy)
    elif high_energy:
        raise InputError("`high_energy` chooses generated spectra. Give it or `training`.")
    else:
        prior = LearnedPrior(_shapes(training, edges))
    chosen = _method(method) or prior
    if default is not None and isinstance(chosen, LearnedPrior):
        raise InputError(
            "LearnedPrior takes no default spectrum. Choose SSR, MLEM, GRAVEL or MAXED to start "
            "from it, or give several spectra as `training`."
        )
    start = None if default is None else _shapes(default, edges)
    if start is not None and len(start) != 1:
        raise InputError(f"The default is one spectrum, not {len(start)}. Choose one.")
    response = used.response(None if start is None else start[0])
    spectrum = unfold(data, response, chosen, reference=prior)
    if calibration:
        # It scales the spectrum exactly as it does the readings, and must not weigh in the fit.
        spectrum = spectrum.with_sources({"calibration": Shared(calibration, relative=True)})

    tables = _tables(coefficients)
    rate = f"/{per}" if per else ""
    quantities = {
        "fluence": integrated(spectrum, 1.0, level, f"cm⁻²{rate}"),
        "mean energy": mean_energy(spectrum, edges, level),
    }
    for name, table in tables.items():
        factor, unit = conversion(table.dose_unit, per, dose_unit)
        quantities[name] = integrated(spectrum, factor * table.averaged(edges), level, unit)

    findings = [finding for finding in spectrum.findings if finding.code not in review.REPLACED]
    findings += review.spectrum_findings(used, spectrum.values, tables)
    findings += review.cut_short(edges, max_energy) if high_energy else ()
    for given, what in ((default, "the default spectrum"), (training, "the training spectra")):
        findings += () if given is None else review.left_outside(given, spectrometer.edges, what)
    contradictions = _contradictions(used, spectrum, prior)
    origin = "spectra generated from physics" if training is None else "training spectra"
    label = f"LearnedPrior on {len(prior.shapes)} {origin}" if chosen is prior else chosen.label
    return Dose(used, spectrum, label, quantities, level, ranked([*contradictions, *findings]))


def _method(given: Method | str | None) -> Method | None:
    if not isinstance(given, str):
        return given
    spellings = {name.lower(): method for name, method in METHODS.items()}
    if given.lower() not in spellings:
        raise unknown("method", given, METHODS)
    return spellings[given.lower()]


def _shapes(spectra: NeutronSpectrum, edges: Array) -> Array:
    if not isinstance(spectra, NeutronSpectrum):
        raise InputError("Give spectra with their energies, as NeutronSpectrum(energies, values).")
    return np.atleast_2d(spectra.regrouped(edges))


def _tables(own: Mapping[str, DoseCoefficients] | None) -> dict[str, DoseCoefficients]:
    own = {"own dose": own} if isinstance(own, DoseCoefficients) else dict(own or {})
    for name, table in own.items():
        if not isinstance(table, DoseCoefficients) or name in ("fluence", "mean energy"):
            raise InputError(
                f"Give the dose {name!r} as DoseCoefficients(energies, values), under its own name."
            )
    effective = {effective_name(name): effective_coefficients(name) for name in GEOMETRIES}
    return {AMBIENT: ambient_coefficients(), **effective, **own}


def _contradictions(
    used: Spectrometer, spectrum: Unfolded, prior: LearnedPrior
) -> Iterator[Finding]:
    data = spectrum.data
    # An empty counter is uncertain by a count.
    at = np.where(data.values > 0, data.values, float("counts" in data.uncertainty))
    sigma = np.sqrt(data.covariance(at).diagonal())
    found = suspects(used.matrix, used.energies, prior.shapes, data.values, sigma)
    if not found:
        return
    rows = np.setdiff1d(np.arange(len(data)), [suspect.row for suspect in found])
    rest = used.select(used.names[row] for row in rows)
    fluence = unfold(data.select(rows), rest.response(), prior).values
    weights = ambient_coefficients().averaged(used.edges)
    ratio = float(weights @ fluence / (weights @ spectrum.values))
    for suspect in found:
        expected = float(used.matrix[suspect.row] @ fluence)
        value = float(data.values[suspect.row])
        yield review.suspect_reading(suspect, used.names, value, expected, ratio)
