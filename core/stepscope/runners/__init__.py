"""Where a workflow runs: in this process, in a child process, or on a fleet. A runner knows no framework."""
