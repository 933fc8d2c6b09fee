"""The encrypted file that holds a device's secret, memos and outbox, and the user's consent."""
