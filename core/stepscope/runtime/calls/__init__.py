"""`ctx.effect` and its relatives: calls that are recorded, so that going back does not make them again."""
