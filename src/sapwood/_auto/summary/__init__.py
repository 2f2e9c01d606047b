"""A comparison as plain data: all that the report says, with none of its words or layout."""
