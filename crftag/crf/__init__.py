"""The CRF above its kernels: labels, states, weights, and what can be asked of a lattice."""
