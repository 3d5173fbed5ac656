"""Names of the user attrs that a network search writes, and that plots and reports read.

Users give their own attrs these names too. They are read only in a study that a search made.
"""

# On a trial.
ACCURACY = "accuracy"  # a fraction
SIZE = "size"  # number of weights
OPERATIONS = "operations"  # multiply-adds an image
SECONDS = "seconds"  # training time
ARCHITECTURE = "architecture"  # one readable line
CURVES = "curves"  # {name: [one value a step]}
AIC = "aic"
GIVEN = "given"  # of an enqueued net: "first", "second", or "in part" if the sampler completes it

# On a study.
SEARCH = "search"  # {"format", "recipe", "protocol", "sampler", "command", "curve_step", ...}
RESULT = "result"  # the scores in result.json
TEST_ACCURACY = "Test accuracy"  # in words, for the dashboard, which clips RESULT
ARTIFACT_DIR = "artifact_dir"
