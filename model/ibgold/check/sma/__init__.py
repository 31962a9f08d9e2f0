"""The SMA and the PMA: what a request must get in reply, given the state of the port."""
