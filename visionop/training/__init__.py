"""The one training loop. A task hands it a `Job`; it knows no task by name."""
