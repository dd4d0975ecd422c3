"""The superstep (plan, execute, commit) and the runs that are made of it."""
