"""The timeline and the plots."""
