"""A made-up shop that keeps the console busy, with no model and no key. `scripts/demo --console` runs it."""

from relay_actors import App

from . import assistant, orders

app = App()
app.include(assistant.app)
app.include(orders.app)

__all__ = ["app"]
