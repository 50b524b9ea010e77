"""`rennet review`: a local page for deciding on images, labels, copies and merges."""
