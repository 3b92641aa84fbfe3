"""Training spectra as a mixture of Gaussian priors."""
