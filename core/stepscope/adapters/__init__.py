"""Which engine runs a workflow. Each adapter loads a target and presents it to the runtime."""
