"""What a step was given and what became of what it sent."""
