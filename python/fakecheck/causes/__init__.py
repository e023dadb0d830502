"""Which kernel answers a call, what torch.compile makes of a wrong answer, and which ops a diff changes."""
