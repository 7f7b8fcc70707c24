"""One folder for each kind of resource: manifest -> claims, and the agents' files -> manifest."""
