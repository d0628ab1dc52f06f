"""What `deskhand demo` runs on."""
