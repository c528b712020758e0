"""Layout and drawing. Everything here returns text or bytes, and prints nothing."""
