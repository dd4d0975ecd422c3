"""Trials in the window: the dialog that starts one, their list, and their results."""

from stepscope_gui.panes.trials.results_dialog import open_trial
from stepscope_gui.panes.trials.trial_list import TrialList

__all__ = ["TrialList", "open_trial"]
