"""What a job has committed, as other threads see it."""
