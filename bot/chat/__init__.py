"""How runs appear on a chat platform, written once for all of them."""
