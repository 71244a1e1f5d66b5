"""One validated sample; profiles; life tables."""
