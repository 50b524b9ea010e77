"""The synthetic sample: a small archive whose truth is known."""
