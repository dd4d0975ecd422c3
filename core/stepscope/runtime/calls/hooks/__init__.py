"""The patches by which the debugger sees the calls of unmodified code. Outside a CallScope they change nothing."""
