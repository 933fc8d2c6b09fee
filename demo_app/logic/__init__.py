"""What the app does. Methods are called on the UI thread, and hand slow work to a lane."""
