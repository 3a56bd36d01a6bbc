"""Pure JAX signal kernels on arrays shaped [..., time]."""
