"""Frozen networks that turn images and text into features, and the devices that they run on.

Start with `encoder`.
"""
