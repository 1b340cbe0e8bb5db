"""Audio, lists and protocols. Nothing here knows about models."""
