"""Subnet administration: RMPP transfers, event subscriptions and partitions."""
