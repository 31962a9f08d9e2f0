"""Packet captures: pcap, pcapng and ERF."""
