"""What several commands share: options, arguments, the event loop, waiting, and how a command ends."""
