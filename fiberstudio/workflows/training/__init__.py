"""Training, evaluating and tuning models."""
