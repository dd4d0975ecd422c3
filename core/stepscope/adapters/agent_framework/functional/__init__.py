"""Agent Framework's `@workflow` functions. Each call of a `@step` is a node's call, and gives a checkpoint."""
