"""Reading and writing users' files. Nothing here knows a model."""
