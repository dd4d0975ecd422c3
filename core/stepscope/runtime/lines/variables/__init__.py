"""The values of variables: reading them without running their code, bounding them, and masking their secrets."""
