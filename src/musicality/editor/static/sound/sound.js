// A song's samples, with the outlines that the waveform and snapping are made from.

const BIN_SAMPLES = 64;
const BASS_HZ = 200;
const SNAP_SECONDS = 0.07;
const RISE_BINS = 8;
// In log units. Weaker rises are everywhere in strings and brushes, and scatter taps further.
const LEAST_RISE = 1.1;

export class Sound {
  /** `samples` is one channel of 16-bit audio. */
  constructor(samples, rate) {
    this.samples = samples;
    this.rate = rate;
    this.duration = samples.length / rate;
    this.binSeconds = BIN_SAMPLES / rate;
    const bins = Math.ceil(samples.length / BIN_SAMPLES);
    const [peak, bass, treble] = [0, 0, 0].map(() => new Float32Array(bins));
    const smoothing = (2 * Math.PI * BASS_HZ) / rate;
    let [low, lower, before, loudest] = [0, 0, 0, 1];
    for (let bin = 0; bin < bins; bin++) {
      const end = Math.min(samples.length, (bin + 1) * BIN_SAMPLES);
      let top = 0, bassTop = 0, change = 0;
      for (let index = bin * BIN_SAMPLES; index < end; index++) {
        const sample = samples[index];
        low += smoothing * (sample - low);
        lower += smoothing * (low - lower);
        top = Math.max(top, Math.abs(sample));
        bassTop = Math.max(bassTop, Math.abs(lower));
        change += Math.abs(sample - before);
        before = sample;
      }
      peak[bin] = top;
      bass[bin] = bassTop;
      treble[bin] = change / BIN_SAMPLES;
      loudest = Math.max(loudest, top);
    }
    this.loudest = loudest;
    this.treble = treble;
    this.outlines = { peak: halvings(peak), bass: halvings(bass) };
  }

  /** The height, 0 to 1, of the "peak" or "bass" outline over a stretch of time. */
  level(outline, start, seconds) {
    const levels = this.outlines[outline];
    const wanted = Math.floor(Math.log2(seconds / this.binSeconds)) - 1;
    const depth = Math.max(0, Math.min(levels.length - 1, wanted));
    const [values, step] = [levels[depth], this.binSeconds * 2 ** depth];
    const end = Math.min(values.length, (start + seconds) / step);
    let top = 0;
    for (let bin = Math.max(0, Math.floor(start / step)); bin < end; bin++) top = Math.max(top, values[bin]);
    return top / this.loudest;
  }

  /** The start of the clearest note or hit near `time`, or `time` itself if there is none. */
  snap(time) {
    const reach = Math.round(SNAP_SECONDS / this.binSeconds);
    const centre = Math.round(time / this.binSeconds);
    let [best, bestScore] = [time, LEAST_RISE];
    for (let bin = Math.max(0, centre - reach); bin <= centre + reach; bin++) {
      const rise = this.#rise(this.treble, bin) + this.#rise(this.outlines.peak[0], bin);
      const score = rise * (1 - 0.5 * ((bin - centre) / reach) ** 2);
      if (score > bestScore) [best, bestScore] = [bin * this.binSeconds, score];
    }
    return best;
  }

  #rise(values, bin) {
    const floor = this.loudest * 0.01;
    let [before, after] = [floor, floor];
    for (let offset = 0; offset < RISE_BINS; offset++) {
      before += ((values[bin - 1 - offset] ?? 0) + (values[bin - 1 - RISE_BINS - offset] ?? 0)) / 2;
      after += values[bin + offset] ?? 0;
    }
    return Math.log(after / before);
  }
}

/** `values` and ever coarser maxima of them, so that drawing costs the same at every zoom. */
function halvings(values) {
  const levels = [values];
  for (let fine = values; fine.length > 256; fine = levels.at(-1)) {
    const coarse = new Float32Array(Math.ceil(fine.length / 2));
    for (let i = 0; i < coarse.length; i++) coarse[i] = Math.max(fine[2 * i], fine[2 * i + 1] ?? 0);
    levels.push(coarse);
  }
  return levels;
}
