"""Each family of the portfolio, as the stages of one fold's fit."""
