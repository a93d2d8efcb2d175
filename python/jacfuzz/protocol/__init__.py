"""The adapter's side of the pipe protocol (docs/protocol.md). Nothing here judges."""
