"""The only place where users' code runs: one protocol, in this process or in another."""
