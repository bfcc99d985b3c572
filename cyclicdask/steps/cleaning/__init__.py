"""Cleaning a series, cutting it into segments, and preparing results for comparison."""
