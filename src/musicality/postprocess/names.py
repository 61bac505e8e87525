"""The names of a song's sections, such as verse and chorus.

They come from a hidden Markov model of the order of parts, fitted to the Harmonix Set. A letter
that comes back has one name throughout, so we sum over every way of naming those letters.
"""

from itertools import groupby, product

import numpy as np

from musicality.arrays import Floats
from musicality.postprocess import priors
from musicality.postprocess.settings import DecoderSettings
from musicality.rhythm import Section
from musicality.rhythm.sections import NAMES

_INTRO, _VERSE, _CHORUS, _BRIDGE, _BREAK, _OUTRO = range(len(NAMES))
_MOST_NAMED_LETTERS = 5
_LONGEST_SONG_SECONDS = 900  # A longer piece has no one form.
_LEAST_REPEATED = 1 / 3  # Music that repeats for a smaller share of its time has no such parts.
_LARGEST_DECIBELS = 12
_FRAGMENT_SHARE = (
    0.7  # A section that is this much shorter than its letter's others is a part of one.
)
_OTHER_NAME_COST = 50.0
_TIE_SECONDS = 0.01


def name_sections(
    sections: list[Section], settings: DecoderSettings, *, is_played: bool = False
) -> list[str | None]:
    """Name sections by their letters, times and loudness. A name that is unlikely is `None`."""
    keys = [section.label for section in sections]
    labels, lengths = zip(*((key, len(list(run))) for key, run in groupby(keys)), strict=True)
    # On a grid, parts often fill exactly equal times, and rounding errors must not break the tie.
    seconds = {k: round(sum(s.end - s.start for s in sections if s.label == k), 3) for k in keys}
    repeated = sorted({key for key in keys if keys.count(key) > 1}, key=lambda k: (-seconds[k], k))
    start, total = sections[0].start, sections[-1].end - sections[0].start
    if (
        total > _LONGEST_SONG_SECONDS
        or sum(map(seconds.__getitem__, repeated)) < _LEAST_REPEATED * total - _TIE_SECONDS
    ):
        return [None] * len(sections)
    if len(labels) == 1:  # A band plays a strophic song so. On a grid, it is a loop.
        return [NAMES[_VERSE] if is_played and len(sections) > 2 else None] * len(sections)

    # One step is a run of sections with one letter, since annotators differ in how they cut those.
    runs = np.split(np.arange(len(sections)), np.cumsum(lengths)[:-1])
    times = np.array([(sections[run[0]].start, sections[run[-1]].end) for run in runs])
    scores = priors.section_name_prior((times.mean(axis=1) - start) / total, np.ptp(times, axis=1))
    decibels = np.array([np.mean([sections[n].loudness or 0 for n in run]) for run in runs])
    loud = settings.loud_chorus_weight * np.clip(decibels, -_LARGEST_DECIBELS, _LARGEST_DECIBELS)
    scores[:, _CHORUS] += loud
    scores[:, [_INTRO, _BREAK, _OUTRO]] -= loud[:, None] / 2
    scores[1:, _INTRO] -= settings.inner_end_cost
    scores[:-1, _OUTRO] -= settings.inner_end_cost
    if seconds[repeated[0]] > total / 2 + _TIE_SECONDS:
        for label, name in _name_as_aaba(labels, repeated[0]).items():
            scores[np.equal(labels, label), name] += settings.aaba_bonus

    repeated = [key for key in repeated if key in labels[1:-1] or keys.count(key) > 2]
    repeated = repeated[:_MOST_NAMED_LETTERS]
    ways = np.array(list(product((_VERSE, _CHORUS, _BRIDGE, _BREAK), repeat=len(repeated))))
    by_way = np.repeat(scores[None], len(ways), axis=0)
    for step, label in enumerate(labels):
        if label in repeated:
            costs = _OTHER_NAME_COST * (ways[:, repeated.index(label), None] != range(len(NAMES)))
            # A song may open or close with a part of its chorus, or with one turn of it.
            is_whole = np.ptp(times[step]) >= _FRAGMENT_SHARE * seconds[label] / keys.count(label)
            costs[:, [_INTRO, _OUTRO]] = settings.inner_end_cost * lengths[step] * is_whole
            by_way[:, step] -= costs
    posterior = _run_forward_backward(np.exp(by_way - scores.max(axis=1, keepdims=True)))
    names = [NAMES[p.argmax()] if p.max() > settings.name_threshold else None for p in posterior]
    return [name for name, length in zip(names, lengths, strict=True) for _ in range(length)]


def _name_as_aaba(labels: tuple[str, ...], main: str) -> dict[str, int]:
    """Name the letters as in the older strophic and AABA forms, which the Harmonix Set lacks.

    There the verse fills most of the song, and a part that comes once or twice between verses is
    a bridge.
    """
    first, stop = labels.index(main), len(labels) - labels[::-1].index(main)
    between = set(labels[first:stop]) - {main, *labels[:first], *labels[stop:]}
    bridges = [key for key in between if labels.count(key) <= 2]
    return ({main: _VERSE} if first < 2 else {}) | dict.fromkeys(bridges, _BRIDGE)


def _run_forward_backward(likelihoods: Floats) -> Floats:
    """Give (steps, names) of probabilities, from likelihoods of (ways, steps, names)."""
    opening, transitions, closing = priors.section_order_prior()
    forward, backward = likelihoods.copy(), np.ones_like(likelihoods)
    forward[:, 0] *= opening
    backward[:, -1] = closing
    for step in range(1, likelihoods.shape[1]):
        forward[:, step] *= forward[:, step - 1] @ transitions
        backward[:, -step - 1] = (backward[:, -step] * likelihoods[:, -step]) @ transitions.T
    joint = (forward * backward).sum(axis=0)
    return joint / (joint.sum(axis=1, keepdims=True) + np.finfo(float).tiny)
