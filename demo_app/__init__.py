"""A field-test app for hushcount. `logic` knows nothing of Kivy; `ui` only shows it."""
