"""The Debugger, its parts, and the queries that it answers from history. Only a runner runs users' code."""
