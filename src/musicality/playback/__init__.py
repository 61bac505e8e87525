"""Sound made from a song and its `Rhythm`: practice tracks, straightened takes and loops."""
