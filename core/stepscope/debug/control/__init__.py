"""The parts of the Debugger that load a workflow, and start, step, answer and stop its runs through a runner."""
