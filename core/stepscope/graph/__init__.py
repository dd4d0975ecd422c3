"""What a workflow is: executors, ports, edges, the builder and the topology."""
