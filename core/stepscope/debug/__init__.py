"""The Debugger, and the questions that it answers from history. Nothing here runs users' code."""
