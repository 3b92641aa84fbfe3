"""What can be fitted: each kind of model gives predictions and their derivatives."""
