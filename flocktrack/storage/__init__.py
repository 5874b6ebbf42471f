"""Tables, the run file, and safe reading and writing."""
