"""Model providers. Each is imported only when it is configured."""
