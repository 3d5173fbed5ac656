"""Swarm samplers for Optuna, and architecture searches built on them."""
