"""`rennet export`: the data set in the formats that people train from."""
