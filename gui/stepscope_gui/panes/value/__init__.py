"""The Value tab, which follows one value through history."""
