"""What the fork server imports once, so that its forks need not."""

import gc

import jsonschema  # noqa: F401
import pydantic.main  # noqa: F401

import relay_actors.llm  # noqa: F401

gc.freeze()  # Or each fork's first full collection would copy every page that it shares.
