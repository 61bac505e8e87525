/** What vite.config.js writes above the service worker. */
declare const SITE: { version: string; sizes: Record<string, number> };

declare module "signalsmith-stretch" {
  export interface StretchNode extends AudioWorkletNode {
    addBuffers(channels: Int16Array[], transfer: ArrayBufferLike[]): Promise<number>;
    /** From the context's second `output` on, play from the song's second `input`. It holds one change to come. */
    schedule(change: { active: boolean; output: number; input?: number; rate?: number; semitones?: number }): Promise<unknown>;
  }
  const create: { (context: AudioContext): Promise<StretchNode>; moduleUrl: string };
  export default create;
}
