"""Opening a PostgreSQL store, and sending runs to a fleet."""
