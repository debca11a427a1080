"""The routes, a module for each subject."""

from . import actions, ag_ui, agents, chat, dead_letters, events, namespace, questions, schedules

ROUTERS = [
    each.router for each in (namespace, actions, agents, events, questions, dead_letters, schedules, chat, ag_ui)
]
