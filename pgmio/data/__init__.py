"""Tables in and out: reading, deciding on columns and states, coding, and writing."""
