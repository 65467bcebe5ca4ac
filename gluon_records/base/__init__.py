"""Small tools that several layers share. They know nothing of records or pixels."""
