"""The environments of the GA and DSM families, and the Gymnasium shells around any task."""
