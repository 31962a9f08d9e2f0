"""Sampled signals: logic analysers' tables and waveforms."""
