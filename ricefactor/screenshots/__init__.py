"""Stored screenshots: the gallery, baselines, annotations, visual diffs, OCR and clean-up."""
