"""Register codecs and certificates."""
