"""The units and thresholds that several stages share. The weights are in `settings.py`."""

BAR_BEATS = 4
"""The usual bar, for stages that run before the bars are known."""
PHRASE_BARS = 4
FEWEST_BEATS = 2 * BAR_BEATS
"""A shorter stretch is too short to score, or for a listener to judge."""
WINDOW_BEATS = 2 * FEWEST_BEATS
"""What lasts less than four bars may be only a fill or a syncopation."""

USUAL_BPM = 120
TAP_SECONDS = 0.07
"""A beat this near the truth counts as right."""
SAME_TEMPO = 0.08
"""In the log of the tempo. It is just under two classes of the tempo output."""

FLOOR = 0.02
"""It is added to a probability, so that no single frame or beat can rule a reading out."""
FAINT = 0.2
"""A lower activation is no peak."""
MOST = 0.8
"""What holds for this share of a piece is typical of it."""

SILENT_BELOW = 9.0
"""In log power. Sound that is so far under the music, about 40 dB, counts as silence."""
DYNAMIC_RANGE = 16.0
"""In log power, about 70 dB. Levels are clipped there, so that digital silence is no outlier."""

CERTAIN = 1e3
"""Log odds that no evidence can outweigh."""
TINY = 1e-9
"""It keeps a divisor or a logarithm finite."""
