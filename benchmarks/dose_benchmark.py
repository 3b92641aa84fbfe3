"""The dose benchmark: spectra of IAEA TRS-403, folded through ten spheres with 2% noise."""

from dataclasses import dataclass

import numpy as np

import pertinent as pt
from benchmarks.harness import SHARED
from pertinent import neutron
from pertinent.io import read_table
from pertinent.io.spheres import read_spectra, read_spectrometer

FOLDER = SHARED / "data" / "neutron"
NOISE = 0.02


@dataclass(frozen=True)
class Fields:
    """True `spectra` on the groups of `spheres`, each from one of the compendium's `tables`."""

    spheres: neutron.Spectrometer
    spectra: np.ndarray
    tables: np.ndarray

    @classmethod
    def load(cls, response="gsf", high_energy=False):
        """Those with under 1% of their fluence above 20 MeV, or with `high_energy` the rest."""
        spheres = read_spectrometer(FOLDER / f"response_{response}.csv")
        table = read_table(FOLDER / "trs403_spectra.csv")
        compendium = read_spectra(table)
        grid = read_spectrometer(FOLDER / "response_gsf.csv")
        on_grid = compendium.regrouped(grid.edges)
        fast = on_grid[:, grid.energies > 20].sum(axis=1) >= 0.01 * on_grid.sum(axis=1)
        tables = np.array([name.split("_")[0] for name in table.names[2:]])
        kept = fast == high_energy
        return cls(spheres, compendium.regrouped(spheres.edges)[kept], tables[kept])

    @property
    def chapters(self):
        return np.array([table.split("-")[0] for table in self.tables])

    def readings(self, draws, seed=0):
        """``(draws, spectra, spheres)``."""
        exact = self.spectra @ self.spheres.matrix.T
        return exact * np.random.default_rng(seed).normal(1, NOISE, (draws, *exact.shape))

    def outcomes(self, method, readings, chosen=slice(None), reference=None):
        """A row for each reading set: the error of H*(10), 90% coverage, and χ² per reading."""
        rows = readings[:, chosen].reshape(-1, readings.shape[-1])
        weights = neutron.ambient_coefficients().averaged(self.spheres.edges)
        truth = np.tile(self.spectra[chosen] @ weights, len(readings))
        data = pt.Measurement(rows[0], pt.Independent(NOISE, relative=True))
        origin = pt.unfold(data, self.spheres.response(), method, reference=reference).origin
        observed = origin.problem.observed(rows)
        solution = origin.solve(observed)
        doses = solution.values @ weights
        lower, upper = observed.band(solution).mapped(weights[None]).interval(doses[:, None], 0.9)
        chi2 = (
            np.mean(((solution.values @ self.spheres.matrix.T) / rows - 1) ** 2, axis=1) / NOISE**2
        )
        covered = (lower[:, 0] <= truth) & (truth <= upper[:, 0])
        return np.column_stack([doses / truth - 1, covered, chi2])

    def left_out(self, labels, readings):
        """`outcomes` of `LearnedPrior`, trained each time on the spectra with another label."""
        parts = []
        for label in np.unique(labels):
            others = labels != label
            prior = pt.unfolding.LearnedPrior(self.spectra[others], groups=self.tables[others])
            parts.append(self.outcomes(prior, readings, ~others))
        return np.vstack(parts)


def scores(outcomes):
    """The median and 90th percentile of the error, and the coverage, in per cent; the median χ²."""
    median, tail = np.percentile(100 * np.abs(outcomes[:, 0]), [50, 90])
    return median, tail, 100 * outcomes[:, 1].mean(), np.median(outcomes[:, 2])
