"""A neutron field: its doses, its spectrum, and every sphere."""

from collections.abc import Iterator

from pertinent.core.display import rounded
from pertinent.neutron import Dose
from pertinent.plot import neutron_plots
from pertinent.report.blocks import Block, Facts, Picture, Table, Text, drawing
from pertinent.report.sections import extras_of
from pertinent.unfolding.ssr import SSR


def blocks(result: Dose) -> Iterator[Block]:
    """The section."""
    summary = result.summary()
    main = {name: repr(result.quantities[name]) for name in ("H*(10)", "fluence", "mean energy")}
    yield Facts(main | {"intervals": f"{100 * result.level:.3g}%"})
    yield Text(
        "The intervals include what the spheres cannot see. "
        f"Unfolded by {result.method}, from {summary.lines[1]}."
    )
    yield Picture(
        drawing(neutron_plots.lethargy, result), "The spectrum. Equal areas are equal fluences."
    )
    yield Picture(
        drawing(neutron_plots.sphere_residuals, result),
        "Readings against the folded spectrum. Errors leave out the shared calibration.",
    )
    yield Table(summary.header, summary.rows, "Fluence and doses")
    columns = result.readings.values, result.errors, result.folded, result.residuals
    spheres = [
        (name, rounded(value, error), f"{folded:.4g}", f"{residual:+z.1f}")
        for name, value, error, folded, residual in zip(
            result.spectrometer.names, *columns, strict=True
        )
    ]
    yield Table(("detector", "reading", "folded spectrum", "residual / σ"), spheres, "Spheres")
    edges = result.spectrometer.edges
    groups = zip(edges[:-1], edges[1:], *result.per_lethargy(), strict=True)
    header = ("from (MeV)", "to (MeV)", "fluence per unit lethargy", "lower limit", "upper limit")
    rows = [[f"{number:.4g}" for number in group] for group in groups]
    yield Table(header, rows, "The spectrum by group", folded=True)
    if isinstance(result.spectrum.method, SSR):
        yield from extras_of(result.spectrum.method, result.spectrum)
