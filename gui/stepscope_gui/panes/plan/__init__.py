"""An agent's plan, as a checklist."""
