"""The passes that run before and after One-Shot Bufferization."""
