"""Drivers and monitors for the signals of a stream or a transceiver."""
