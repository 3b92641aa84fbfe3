# For editors: the names that `__init__.py` finds when they are first used.
# ruff: noqa: F403

from pertinent.plot.cross_validation_plots import *
from pertinent.plot.diagnosis_plots import *
from pertinent.plot.ensemble_plots import *
from pertinent.plot.fit_plots import *
from pertinent.plot.measurement_plots import *
from pertinent.plot.neutron_plots import *
from pertinent.plot.puzzle_plots import *
from pertinent.plot.ssr_plots import *
from pertinent.plot.template_plots import *
from pertinent.plot.training_plots import *
from pertinent.plot.tune_plots import *
from pertinent.plot.unfolding_plots import *
