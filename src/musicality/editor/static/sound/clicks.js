// @ts-check

/** The clicks for a 1 of the count, a 1 of the bar, and any other beat. @param {number} rate */
export const clickSounds = (rate) => ({ count: tone(rate, 2100, 1), bar: tone(rate, 1570, 0.9), beat: tone(rate, 1050, 0.5) });

/** @param {number} rate @param {number} hertz @param {number} gain */
function tone(rate, hertz, gain) {
  const buffer = new AudioBuffer({ length: Math.round(0.04 * rate), sampleRate: rate });
  buffer.getChannelData(0).forEach((_, index, samples) => {
    samples[index] = gain * Math.cos((2 * Math.PI * hertz * index) / rate) * Math.exp(-index / (0.007 * rate));
  });
  return buffer;
}
