"""The false-mode diagnosis."""

from collections.abc import Iterator

from pertinent.core.display import rounded
from pertinent.plot import puzzle_plots as plots
from pertinent.report.blocks import Block, Facts, Picture, Table, drawing
from pertinent.studies.false_mode import FalseMode


def blocks(found: FalseMode) -> Iterator[Block]:
    """The two fits, their χ² under both covariances, and the eigenspectrum."""
    yield Facts(
        {
            "correlated error that follows the data": f"{found.normalisation:.1%}",
            "threshold of the false mode": f"{found.threshold:.1%}",
            "signal that GLS is expected to keep": f"{found.expected_ratio:.1%}",
        }
    )
    caption = "The data with their published errors, and both fits. The residuals are from IRLS."
    yield Picture(drawing(plots.false_mode, found), caption, wide=True, height=4.6)
    summary = found.summary()
    rows = [
        *summary.rows,
        ("zero", f"{found.chi2_zero:.4g} (top eigenvalue: {found.chi2_zero_approximate:.4g})", ""),
        (f"flat line at {found.flat:.4g}", f"{found.chi2_flat:.4g}", ""),
    ]
    yield Table(("prediction", *summary.header[1:]), rows, "χ² under each covariance")
    both = [
        (name, *(rounded(fit.values[name], fit.errors[name]) for fit in (found.irls, found.gls)))
        for name in found.irls.free
    ]
    yield Table(("parameter", "IRLS", "GLS"), both, "The two estimates", folded=len(both) > 8)
    spectrum = found.at_data
    caption = "The covariance's eigenvalues. The bulk is the range of the independent variances."
    yield Picture(drawing(plots.eigenvalues, found), caption)
    if spectrum.escaped:
        caption = (
            "The eigenvector nearest the data, of those that left the bulk. Where it repeats the "
            "data's own noise, lowering the whole fit costs almost no χ²."
        )
        yield Picture(drawing(plots.eigenvector, found), caption)
        columns = zip(spectrum.eigenvalues, spectrum.with_data, spectrum.with_model, strict=False)
        yield Table(
            ("eigenvalue", "cosine to the data", "cosine to the model"),
            [(f"{value:.4g}", f"{data:.5f}", f"{model:.5f}") for value, data, model in columns],
            "Eigenvalues that left the bulk, with the covariance at the data",
        )
