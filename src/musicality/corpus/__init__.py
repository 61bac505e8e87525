"""Training audio with exact labels, rendered from MIDI files and generated pieces."""
