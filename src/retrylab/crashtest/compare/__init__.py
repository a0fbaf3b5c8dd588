"""Comparing a folder with the one that clean runs leave, in four stages: unpack, mask, diff and suggest."""
