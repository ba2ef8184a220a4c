"""What users get back: models, and their forecasts, backtests and segmentations."""
