"""Default fits of the panel of measured series, and of chaotic systems, beside their peers."""
