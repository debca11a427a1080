"""The app of the worker that is killed."""

import os
from importlib import import_module

from relay_actors import App

app = App()
framework = import_module(os.environ["FRAMEWORK"])
framework.durable_agent(app, "helper", framework.build(os.environ["PROVIDER"]))
