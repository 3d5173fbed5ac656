"""Samplers side by side. A *run* is one study: one sampler with one seed.

run         `compare`: checks its arguments and schedules the runs
experiment  carries out one run
budget      when a run ends, and what it had found by each point
store       runs as studies in a storage
result      `Comparison`, with its table; `verdict` puts it in words
statistics  scores and tests, on arrays
samplers    the user's samplers as named factories
source      settings and calls, written down as Python
"""
