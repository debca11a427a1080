"""A conversation with an agent, read from the logs of its tree as updates that any protocol can format.

The rules for what is open, for second attempts and for exits are here alone. The chat events and AG-UI format what a
`Narrator` gives for a whole tree; the JSON lines use an `ActivityReader` for each log.
"""
