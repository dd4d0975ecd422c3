"""Replays recorded steps on fresh objects, and finds out why one comes out differently. It writes nothing."""
