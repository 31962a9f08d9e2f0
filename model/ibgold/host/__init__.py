"""The other end of the cable: a subnet manager's port."""
