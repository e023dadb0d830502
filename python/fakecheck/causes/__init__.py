"""From a mismatch to a work item: which kernel answers, what torch.compile makes of it, and which ops a diff changes."""
