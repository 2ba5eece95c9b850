import { Transform } from "node:stream";

const SLICE_BYTES = 4096;

/** Filters that pass `budget` bytes, both directions counted together, and then call `strike` once. */
export function afterBytes(budget: number, strike: () => void): () => Transform {
  let left = budget;
  return () =>
    new Transform({
      transform(chunk: Buffer, _encoding, done) {
        if (left > 0) {
          this.push(chunk.subarray(0, left));
          left -= chunk.length;
          if (left <= 0) {
            strike();
          }
        }
        done();
      },
    });
}

/** Passes bytes as they come, and reports each read. */
export function watched(onBytes: () => void): Transform {
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      onBytes();
      done(null, chunk);
    },
  });
}

/** Passes each read `ms` later, without making it wait for the ones before: distance, not congestion. */
export function delayed(ms: number): Transform {
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      setTimeout(() => this.push(chunk), ms).unref();
      done();
    },
    flush(done) {
      setTimeout(done, ms).unref();
    },
  });
}

/** Passes bytes in slices, each after the wait that `waitMs` gives for its size. Later ones queue behind it. */
export function paced(waitMs: (bytes: number) => number): Transform {
  return new Transform({
    async transform(chunk: Buffer, _encoding, done) {
      for (let start = 0; start < chunk.length && !this.destroyed; start += SLICE_BYTES) {
        const slice = chunk.subarray(start, start + SLICE_BYTES);
        const ms = waitMs(slice.length);
        if (ms > 0) {
          await new Promise((resolve) => setTimeout(resolve, ms).unref());
        }
        this.push(slice);
      }
      done();
    },
  });
}
