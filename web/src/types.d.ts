/** The object that `musicality track -f json` writes. Times are in seconds. */
export interface Rhythm {
  version: number;
  /** BPM, or `null` for silence, noise and speech, which have no beats. */
  tempo: number | null;
  /** The usual number of beats in a bar. */
  meter: number | null;
  /** The probability that the result needs no major correction. */
  confidence: number | null;
  beats: number[];
  /** Each beat's place in its bar: 1 is the downbeat, and 0 is unknown. */
  positions: number[];
  /** Each beat's dancer's count, such as 1 to 8 over two bars of 4. 0 is unknown. */
  counts: number[];
  /** The stretches to check, the worst first. */
  doubts: Doubt[];
  sections: Section[];
  /** The recording's songs. An ordinary song is one piece. */
  pieces: Piece[];
  tempo_map: { start: number; bpm: number; meter: number; position: number }[];
}

export interface Section {
  start: number;
  end: number;
  /** A letter that repeats when the music does, or a person's own text. */
  label: string;
  name: "intro" | "verse" | "chorus" | "bridge" | "break" | "outro" | null;
  bars: number;
  /** In dB, relative to the whole song. */
  loudness: number | null;
}

export interface Piece {
  start: number;
  end: number;
  tempo: number | null;
  meter: number | null;
  confidence: number | null;
}

export interface Doubt {
  start: number;
  end: number;
  kind: "level" | "phase" | "tempo" | "meter" | "bar";
  /** The other reading in a few words, such as "or 164 BPM". */
  alternative: string;
  /** Tracking with these gives the other reading. */
  hints: Hints;
}

/** What you know about a song, under the names that Python and the JSON use. */
export interface Hints {
  /** The tempo, to within 10%. */
  bpm?: number;
  /** The beats are an even grid at just this tempo. */
  exact_bpm?: number;
  min_bpm?: number;
  max_bpm?: number;
  /** Beats in every bar. */
  meter?: number;
  /** One tempo from start to end. */
  steady?: boolean;
  /** The audio starts on a 1, and holds whole bars at one tempo. */
  loop?: boolean;
  /** Each is `bpm` for the piece that plays at that time. */
  piece_bpms?: [time: number, bpm: number][];
  /** A beat falls at each time. */
  beats?: number[];
  /** The beat nearest each time is a 1 of the bar. */
  downbeats?: number[];
  /** The beat nearest each time is a 1 of the dancer's count. */
  count_ones?: number[];
  /** Your own sections. Each starts a count. */
  sections?: { start: number; end: number; label?: string }[];
}

export interface Watch {
  /** Is told the share that is done, from 0 to 1. */
  onProgress?: (share: number) => void;
  /** Aborting it rejects the call at once, with the signal's reason. */
  signal?: AbortSignal;
}

export interface TrackOptions extends Watch {
  hints?: Hints;
}

/** An `AudioBuffer`, or anything of its shape. It may hold 16-bit samples, which take half the memory. */
export interface Channels<Samples = Float32Array | Int16Array> {
  readonly sampleRate: number;
  readonly numberOfChannels: number;
  getChannelData(channel: number): Samples;
}

/** Its calls run in a worker, one after another. */
export interface Tracker {
  /** Track mono samples. If the audio is that of the call before, only the decoder runs. */
  track(samples: Float32Array, sampleRate: number, options?: TrackOptions): Promise<Rhythm>;
  /** Track an `AudioBuffer` or, in a page, a `File`. */
  track(audio: Channels | Blob, options?: TrackOptions): Promise<Rhythm>;
  /** The slow half of `track`. It gives an `.npz` file, which you may store, and which Python reads too. */
  activations(samples: Float32Array, sampleRate: number, options?: Watch): Promise<Uint8Array>;
  activations(audio: Channels | Blob, options?: Watch): Promise<Uint8Array>;
  /** The quick half of `track`. */
  decode(activations: Uint8Array, options?: Pick<TrackOptions, "hints" | "signal">): Promise<Rhythm>;
  /** The file that `musicality track -f FORMAT` writes. */
  format(rhythm: Rhythm, format: "json" | "beats" | "midi" | "sheet", options?: { title?: string }): Promise<Uint8Array<ArrayBuffer>>;
  /** End the worker and free its memory. Node exits without this. */
  close(): void;
}

/** Load the model and the decoder, once. `onProgress` follows their download. */
export function createTracker(options?: Watch): Promise<Tracker>;

/** In a page, decode a song or a video as `track` does, so that you can play it too. */
export function decodeFile(file: Blob): Promise<Channels<Float32Array>>;

/**
 * The bar and the beat at a time. The first downbeat opens bar 1, and beat 2.5 is halfway from 2 to 3.
 * Before the first beat and after the last, the tempo carries on. Throws if there is no downbeat.
 */
export function barAt(rhythm: Pick<Rhythm, "beats" | "positions">, seconds: number): { bar: number; beat: number };

/** The time of a beat in a bar: the inverse of `barAt`. */
export function timeOf(rhythm: Pick<Rhythm, "beats" | "positions">, bar: number, beat?: number): number;

export class MusicalityError extends Error {
  /** What failed: the caller's input, loading one of the package's files, or the worker. */
  code: "input" | "download" | "crash";
  constructor(message: string, code?: MusicalityError["code"]);
}
