// Which part of the song is on screen.

const MAX_PIXELS_PER_SECOND = 1500;
const MARGIN_PIXELS = 18; // So that a beat at either end shows its whole number.

export class View {
  /** The second at the left edge. */
  start = -Infinity;
  pixelsPerSecond = innerWidth > 720 ? 110 : 70;
  width = 1000;
  /** Whether the view goes along with playback. Scrolling by hand stops that until the next move. */
  following = true;

  constructor(duration) {
    this.duration = duration;
  }

  get span() { return this.width / this.pixelsPerSecond; }

  get end() { return this.start + this.span; }

  x(time) { return (time - this.start) * this.pixelsPerSecond; }

  time(x) { return this.start + x / this.pixelsPerSecond; }

  resize(width) {
    this.width = width;
    this.zoom(1, this.start);
  }

  scrollTo(start) {
    const margin = MARGIN_PIXELS / this.pixelsPerSecond;
    this.start = Math.max(-margin, Math.min(this.duration + margin - this.span, start));
  }

  /** Zoom, keeping `time` where it is; or the middle, if `time` is out of sight. */
  zoom(factor, time) {
    const pivot = time >= this.start && time <= this.end ? time : this.start + this.span / 2;
    const x = Number.isFinite(pivot) ? this.x(pivot) : 0;
    const whole = Math.max(1, this.width - 2 * MARGIN_PIXELS) / this.duration;
    this.pixelsPerSecond = Math.min(MAX_PIXELS_PER_SECOND, Math.max(whole, this.pixelsPerSecond * factor));
    this.scrollTo(pivot - x / this.pixelsPerSecond);
  }

  reveal(time) {
    const x = this.x(time);
    if (x < MARGIN_PIXELS || x > this.width - MARGIN_PIXELS) this.scrollTo(time - 0.4 * this.span);
  }

  /** Keep the playhead in sight. The view stands still until the playhead reaches its middle. */
  follow(time, loop) {
    if (!this.following) return;
    if (loop && loop[1] - loop[0] < this.span) {
      if (loop[0] < this.start || loop[1] > this.end) this.scrollTo((loop[0] + loop[1] - this.span) / 2);
    } else if (time < this.start || time > this.end) this.scrollTo(time - this.span / 2);
    else this.scrollTo(this.start + Math.max(0, time - this.start - this.span / 2) / 4);
  }
}
