"""Scores sales leads by fixed rules, or with a model if RELAY_MODEL is set. See docs/start/orchestrating.md."""

from relay_actors import App

from . import crew, scoring
from .crew import Campaign, Decision, coordinator
from .leads import Facts, Lead, Score
from .methods import Methods, open_methods
from .scoring import scorer, submit

app = App(lifespan=open_methods)
app.include(scoring.app)
app.include(crew.app)

__all__ = ["Campaign", "Decision", "Facts", "Lead", "Methods", "Score", "app", "coordinator", "scorer", "submit"]
