"""One logical reply: from requests (`model`) through parts (`draft`) to its continuations (`writer`)."""
