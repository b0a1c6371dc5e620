"""Many volumes: batches, sample sheets, comparisons and reports."""
