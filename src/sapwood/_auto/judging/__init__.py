"""What is made of the held-out answers, and what is suspected of the columns."""
