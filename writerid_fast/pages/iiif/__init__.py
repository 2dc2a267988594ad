"""Pages from libraries, by the International Image Interoperability Framework. Only `http` opens connections."""
