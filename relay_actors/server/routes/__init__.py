"""The routes, a module for each subject."""

from . import actions, ag_ui, agents, channels, chat, control, dead_letters, events, namespace, questions, schedules

ROUTERS = [
    each.router
    for each in (namespace, actions, agents, control, events, questions, dead_letters, schedules, channels, chat, ag_ui)
]
