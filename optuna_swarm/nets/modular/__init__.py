"""The modular granular net of Sánchez, Melin and Castillo (2017).

Persons are divided among *modules*. Each module has three *region nets*, one for each
horizontal band of the image, and their answers are *integrated* into one score a person.
"""

from .net import ModularNet
from .paper import Accuracies, accuracies, same_numbers_split, suggest_split

__all__ = ["Accuracies", "ModularNet", "accuracies", "same_numbers_split", "suggest_split"]
