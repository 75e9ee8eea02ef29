"""Weights, design variance and replicates."""
