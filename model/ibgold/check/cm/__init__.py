"""The rules for the communication manager."""
