"""The exact grower: from ranks to a packed tree."""
