"""Trained models, the store, parallel runs, and what the notebooks share."""
