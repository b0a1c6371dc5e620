"""What users store: projects, results, annotations and models."""
