"""The routes, a module for each subject."""

from . import actions, agents, dead_letters, events, namespace, questions

ROUTERS = [each.router for each in (namespace, actions, agents, events, questions, dead_letters)]
