"""The form for an answer, which the dialog and Review mode share."""
