"""Who must agree to a call, how they are asked, and what their clicks do."""
