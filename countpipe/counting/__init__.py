"""The counter that every interface predicts through."""
