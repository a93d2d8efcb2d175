"""Runs a campaign's cases on a framework's own ops."""
