"""The public functions. They turn names and run folders into models, and leave the work to the tasks."""
