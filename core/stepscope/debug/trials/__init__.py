"""Trials: many forks of one checkpoint with fresh model calls, each judged by an expression."""
