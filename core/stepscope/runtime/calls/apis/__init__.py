"""The formats in which models are asked and answer. Reading one needs no client library."""
