"""The kinds of record that a JSON file may hold.

A file has only a kind's name, so classes can move between modules. The name is looked up here, and
is never itself imported or called.
"""

from collections.abc import Iterator
from importlib import import_module

from pertinent.core.records import Record

# Importing every module to find a record would load Numba. A test keeps this table complete.
_HOMES = {
    "checks.at_data": "Following",
    "checks.eigenmodes": "Modes",
    "checks.false_mode": "Eigenspectrum",
    "core.binning": "Bins",
    "core.findings": "Finding",
    "core.measurement": "Measurement",
    "core.propagation": "Link Propagated",
    "core.response": "Response",
    "core.response_sources": "Alternatives FakeStatistics SimulationStatistics",
    "core.smearing": "Domain Smearing",
    "core.sources": "Independent Matrix Poisson Shared Source",
    "fitting.cross_validation": "CrossValidation ModelChoice",
    "fitting.result": "Fit",
    "fitting.setup": "Setup",
    "mitigation.errors": "Uncorrelated",
    "mitigation.side_by_side": "Mitigations",
    "mitigation.transforms": "Logarithm NormShape Transform TransformedModel",
    "models.base": "Model Prior",
    "models.correlated": "Difference",
    "models.formula": "Formula",
    "models.function": "Function Tangent",
    "models.settled": "Settled",
    "models.templates": "Templates",
    "models.universes": "Universes",
    "neutron.coefficients": "DoseCoefficients",
    "neutron.energy": "NeutronSpectrum",
    "neutron.result": "Dose FieldQuantity",
    "neutron.spectrometer": "Spectrometer",
    "ssr.curves": "Curve CurveRung",
    "ssr.perceptrons": "Perceptron",
    "ssr.signs": "SignTest SignTests",
    "ssr.surfaces": "PartialSums Surface",
    "studies.constrain": "Constraint",
    "studies.diagnose": "Diagnosis",
    "studies.estimators": "EstimatorComparison",
    "studies.false_mode": "FalseMode",
    "studies.minima": "Minima",
    "studies.profiles": "Contour Profiles",
    "studies.quantities": "DerivedQuantities ModelBand",
    "studies.scan": "Scan",
    "studies.training_binning": "BinningAdvice",
    "studies.training_selection": "Agreement Selection",
    "studies.training_trial": "Trial",
    "studies.unfolding_checks": "BottomLine Closure UnfoldingChecks",
    "studies.unfolding_comparison": "Performance StrengthScan UnfoldingComparison",
    "studies.verdict": "Total",
    "toys.result": "Ensemble",
    "unfolding.band": "Band",
    "unfolding.bayes": "IterativeBayes",
    "unfolding.bin_by_bin": "BinByBin",
    "unfolding.carried": "FromResponse Normalised",
    "unfolding.gravel": "GRAVEL",
    "unfolding.identification.identified": "IdentifiedResponse",
    "unfolding.identification.regression": "Identification",
    "unfolding.identification.training": "Training",
    "unfolding.identification.validation": "ResponseMiss Validation",
    "unfolding.learned_prior.method": "LearnedPrior",
    "unfolding.least_squares": "LeastSquares",
    "unfolding.likelihood": "PoissonLikelihood",
    "unfolding.maxed": "MAXED",
    "unfolding.method": "Method",
    "unfolding.origin": "Unfolding",
    "unfolding.problem": "Problem",
    "unfolding.result": "Unfolded",
    "unfolding.review": "Refolding",
    "unfolding.smooth_prior": "SmoothPrior",
    "unfolding.ssr": "SSR",
    "unfolding.svd": "SVD",
    "unfolding.tikhonov": "Tikhonov",
    "unfolding.view": "View",
    "unfolding.wiener": "WienerSVD",
}
HOME_OF = {name: f"pertinent.{home}" for home, names in _HOMES.items() for name in names.split()}
_FOUND: dict[str, type[Record]] = {}


def is_storable(kind: type) -> bool:
    """Whether this record class is Pertinent's own, and not a user's."""
    return kind.__module__.startswith("pertinent.")


def record_class(name: str) -> type[Record] | None:
    """The class that is stored as `name`, if there is one."""
    if _imported(name) is None and name in HOME_OF:
        import_module(HOME_OF[name])
    return _imported(name)


def _imported(name: str) -> type[Record] | None:
    if name not in _FOUND:
        _FOUND.update((kind.__name__, kind) for kind in descendants(Record) if is_storable(kind))
    return _FOUND.get(name)


def descendants(kind: type[Record]) -> Iterator[type[Record]]:
    """The subclasses of `kind` that have been imported."""
    for child in kind.__subclasses__():
        yield child
        yield from descendants(child)
