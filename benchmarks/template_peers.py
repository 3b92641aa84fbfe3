"""Three-class template fits by iminuit and pyhf. Each returns the yields and their errors.

All start at the truth. With `precise` they converge well beyond their default tolerance.
"""

import numpy as np

START = np.full(3, 300.0)


def hand_written(counts, shapes, precise=False):
    from iminuit import Minuit

    def cost(yields):
        mean = yields @ shapes
        return mean.sum() - counts @ np.log(mean + 1e-300)

    cost.errordef = Minuit.LIKELIHOOD
    return _minimised(Minuit(cost, START), precise)


def iminuit_template(counts, contents, edges, precise=False):
    from iminuit import Minuit, cost

    shape = [len(axis) - 1 for axis in edges]
    likelihood = cost.Template(counts.reshape(shape), edges, contents.reshape(3, *shape))
    return _minimised(Minuit(likelihood, *START), precise)


def _minimised(minuit, precise):
    if precise:
        minuit.tol, minuit.strategy = 1e-3, 2
    minuit.migrad()  # its default strategy ends with Hesse
    return np.array([minuit.values, minuit.errors])


def histfactory(counts, shapes, contents=None, precise=False):
    """With the templates' `contents`, their statistics is a `staterror` in each bin."""
    import pyhf

    filled, samples = shapes.any(axis=0), []
    for index, shape in enumerate(START[:, None] * shapes[:, filled]):
        modifiers = [{"name": f"mu{index}", "type": "normfactor", "data": None}]
        if contents is not None:
            errors = shape / np.sqrt(np.maximum(contents[index, filled], 1))
            modifiers.append({"name": "stat", "type": "staterror", "data": errors.tolist()})
        samples.append({"name": f"class{index}", "data": shape.tolist(), "modifiers": modifiers})
    options = {"tolerance": 1e-3, "strategy": 2} if precise else {}
    pyhf.set_backend("numpy", pyhf.optimize.minuit_optimizer(**options))
    model = pyhf.Model({"channels": [{"name": "all", "samples": samples}]}, poi_name="mu0")
    data = [*counts[filled], *model.config.auxdata]
    found = pyhf.infer.mle.fit(data, model, return_uncertainties=True)
    return START * found[[model.config.par_slice(f"mu{index}").start for index in range(3)]].T
