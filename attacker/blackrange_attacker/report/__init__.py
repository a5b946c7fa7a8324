"""`blackrange report`: run folders in; a verdict, an audit, tables and figures out."""
