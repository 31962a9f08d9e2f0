"""SRP: commands, and the RDMA that serves them."""
