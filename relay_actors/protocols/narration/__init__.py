"""A conversation with an agent, told from the logs of its tree. The chat events and AG-UI are two wordings of it."""
