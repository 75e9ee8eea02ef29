"""Encoders, folds, learners and scores that several analyses share."""
