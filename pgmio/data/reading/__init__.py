"""From a file or a frame to chunks: one module for each form, and the guesses they share."""
