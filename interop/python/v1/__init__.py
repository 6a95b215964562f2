"""A client and an agent on a2a-sdk 1.x."""
