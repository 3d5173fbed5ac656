"""Swarm maths on plain arrays. Nothing here knows of Optuna.

Positions lie in the unit cube, shaped (points, dimensions), and lower losses are better.
"""
