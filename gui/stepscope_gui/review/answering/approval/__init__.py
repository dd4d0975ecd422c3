"""The form for a request for approval: each action with its arguments, and a decision about it."""
