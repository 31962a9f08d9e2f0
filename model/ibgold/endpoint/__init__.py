"""The device: receive checks, port state and the Subnet Management Agent."""
