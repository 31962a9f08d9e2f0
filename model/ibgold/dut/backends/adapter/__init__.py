"""The back end for [adapter]: a board on a cable, reached through a real adapter's MADs."""
