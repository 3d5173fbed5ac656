"""Names of the user attrs that samplers and searches write, and that plots and reports read."""

# On a trial, from the samplers.
MEMBER = "member"
GENERATION = "generation"

# On a trial, from a network search.
ACCURACY = "accuracy"  # a fraction
SIZE = "size"  # number of weights
OPERATIONS = "operations"  # multiply-adds an image
SECONDS = "seconds"  # training time
ARCHITECTURE = "architecture"  # one readable line
CURVES = "curves"  # {name: [one value an epoch]}
AIC = "aic"

# On a study.
SEARCH = "search"  # {"format", "recipe", "protocol", "sampler", "command", ...}
RESULT = "result"  # the content of result.json
COMPARISON = "comparison"  # which run of which comparison the study is
