"""Checks that the gradient of a training step stays the same however the work is split."""
