"""Improving and checking an unfolding that was learned from a training sample."""

from pertinent.studies.training_binning import BinningAdvice, advise_binning
from pertinent.studies.training_boost import boost
from pertinent.studies.training_selection import (
    Agreement,
    Selection,
    check_refolding,
    select_training,
)
from pertinent.studies.training_trial import Trial, trial

__all__ = [
    "Agreement",
    "BinningAdvice",
    "Selection",
    "Trial",
    "advise_binning",
    "boost",
    "check_refolding",
    "select_training",
    "trial",
]
