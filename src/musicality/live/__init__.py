"""Tracking sound as it arrives: the tracker, and the devices and rigs around it."""
