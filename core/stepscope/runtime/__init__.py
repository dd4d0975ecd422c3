"""What every engine shares: the life of a run, its branches and requests, recorded calls and the audit."""
