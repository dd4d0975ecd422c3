"""The audit on another framework: it restores each checkpoint into a store that is thrown away, and takes a step."""
