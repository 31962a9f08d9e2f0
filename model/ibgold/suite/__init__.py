"""The conformance suite behind `ibgold verify`. It runs on any back end."""
