// Slowing music down without lowering its pitch, by waveform-similarity overlap-add (WSOLA).

export const HOP_SAMPLES = 640;
const SEARCH_SAMPLES = 256;
const FULL_SCALE = 32768;

/**
 * Fill `output` with `samples` from `cursor` on, played at `speed`.
 * Returns where the waveform would go on; pass that as `tail` for the next block to join smoothly.
 */
export function stretch(samples, cursor, speed, output, tail = Math.round(cursor)) {
  const at = (index) => (index >= 0 && index < samples.length ? samples[index] / FULL_SCALE : 0);
  for (let done = 0; done < output.length; done += HOP_SAMPLES) {
    // Each piece is loudest at the end of its hop, so that is where it must be on time.
    const due = Math.round(cursor + (done + HOP_SAMPLES) * speed) - HOP_SAMPLES;
    const start = speed === 1 ? due : mostAlike(at, tail, due);
    for (let offset = 0; offset < HOP_SAMPLES && done + offset < output.length; offset++) {
      const fading = at(tail + offset);
      output[done + offset] = fading + ((at(start + offset) - fading) * offset) / HOP_SAMPLES;
    }
    tail = start + HOP_SAMPLES;
  }
  return tail;
}

function mostAlike(at, tail, due) {
  let [best, bestScore] = [due, 0];
  for (let start = due - SEARCH_SAMPLES; start <= due + SEARCH_SAMPLES; start += 2) {
    let product = 0, energy = 1e-9;
    for (let offset = 0; offset < HOP_SAMPLES; offset += 5) {
      const sample = at(start + offset);
      product += sample * at(tail + offset);
      energy += sample * sample;
    }
    const score = product / Math.sqrt(energy);
    if (score > bestScore) [best, bestScore] = [start, score];
  }
  return best;
}
