"""A response identified from pairs of true and reconstructed spectra, after Gagunashvili."""
