"""The stored state. Each transaction is one plain function of a connection."""
