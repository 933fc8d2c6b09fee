"""The window. It draws what `logic` holds, and turns taps into calls on it."""
