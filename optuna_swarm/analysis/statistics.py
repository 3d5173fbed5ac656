from .compare.statistics import trials_to_reach as trials_to_reach
