"""Records the calls of Agent Framework's tools, and of its clients that use no HTTP client that is followed."""
