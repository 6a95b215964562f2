"""A client and an agent on a2a-sdk 0.3."""
