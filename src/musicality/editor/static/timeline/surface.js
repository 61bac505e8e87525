// A canvas that is drawn on in CSS pixels and stays sharp, in the style sheet's colours.

const style = getComputedStyle(document.documentElement);
const NAMES = ["well", "card", "raised", "hover", "line", "text", "muted", "wave", "bass", "accent", "bar", "count", "bad", "good"];

export const colours = Object.fromEntries(NAMES.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));

/** For each kind of difference between two sets of beats. */
export const DIFFERENCE_COLOURS = { time: colours.bad, bar: colours.bar, count: colours.count };

export class Surface {
  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
  }

  /** Match the canvas to its size on the page, and return whether that had changed. */
  fit(width = this.canvas.clientWidth, height = this.canvas.clientHeight) {
    const scale = devicePixelRatio;
    if (width === this.width && height === this.height && scale === this.scale) return false;
    Object.assign(this, { width, height, scale });
    Object.assign(this.canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
    this.context.scale(scale, scale);
    this.context.textBaseline = "middle";
    return true;
  }

  clear() {
    this.context.clearRect(0, 0, this.width, this.height);
  }

  box(colour, x, y, width, height, radius = 0) {
    this.context.fillStyle = colour;
    if (!radius) {
      this.context.fillRect(x, y, width, height);
      return;
    }
    this.context.beginPath();
    this.context.roundRect(x, y, Math.max(0, width), height, radius);
    this.context.fill();
  }

  line(colour, x, top, bottom, width = 1) {
    this.box(colour, Math.round((x - width / 2) * this.scale) / this.scale, top, width, bottom - top);
  }

  text(colour, text, x, y, { size = 12, weight = 500, align = "center" } = {}) {
    Object.assign(this.context, { fillStyle: colour, textAlign: align, font: `${weight} ${size}px ${style.fontFamily}` });
    this.context.fillText(text, x, y + 0.5);
  }

  /** The sound's outline and its bass, from second `start` on. */
  waveform(sound, start, pixelsPerSecond, top, bottom) {
    const [middle, reach] = [(top + bottom) / 2, (bottom - top) / 2];
    // Columns keep their place in the song, or the shape would shimmer as it scrolls.
    const first = Math.floor(start * pixelsPerSecond);
    for (const [outline, colour] of [["peak", colours.wave], ["bass", colours.bass]]) {
      this.context.fillStyle = colour;
      for (let x = 0; x < this.width; x++) {
        const height = reach * sound.level(outline, (first + x) / pixelsPerSecond, 1 / pixelsPerSecond);
        if (height > 0.1) this.context.fillRect(x, middle - height, 1, 2 * height);
      }
    }
  }
}
