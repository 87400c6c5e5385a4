"""Fourier transforms, windows and spectral features."""
