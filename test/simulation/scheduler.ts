/** Seeded randomness (mulberry32) and virtual time. Nothing else decides what happens in a run. */
export function createScheduler(seed) {
  let state = Math.imul(seed, 0x9e3779b1);
  const events = [];

  function random() {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  }

  const scheduler = {
    now: 0,
    between: (least, most) => least + random() * (most - least),
    chance: (probability) => random() < probability,
    pick: (items) => items[Math.floor(random() * items.length)],
    /** Returns a function that cancels it. */
    after(delay, work) {
      const event = { at: scheduler.now + Math.max(0, delay), work };
      events.splice(events.findLastIndex(({ at }) => at > event.at) + 1, 0, event);
      return () => {
        event.work = null;
      };
    },
    sleep: (milliseconds) => new Promise((resolve) => scheduler.after(milliseconds, resolve)),
    /** Every machine stands still for so long, so whatever fell due meanwhile happens late, and once. */
    skip(milliseconds) {
      scheduler.now += milliseconds;
    },
    /** `endOfTick` runs once everything that an event set off has come to rest. */
    async run(isOver, endOfTick) {
      while (events.length > 0 && !isOver()) {
        const { at, work } = events.pop();
        if (!work) continue;
        scheduler.now = Math.max(at, scheduler.now);
        work();
        await atRest();
        endOfTick();
      }
    },
  };
  return scheduler;
}

export const START = Date.UTC(2030, 0, 1);

/** A machine's clock: up to a second off, and up to 2% fast or slow. */
export function driftingClock(scheduler) {
  const [offset, rate] = [scheduler.between(-1000, 1000), scheduler.between(0.98, 1.02)];
  return {
    now: () => Math.floor(START + offset + scheduler.now * rate),
    /** The earliest true time at which it showed this. */
    trueTimeOf: (shown) => (shown - START - offset) / rate,
    after: (milliseconds, work) =>
      scheduler.after(milliseconds === 0 ? 0.5 : (milliseconds + 0.01) / rate, work),
  };
}

// WebCrypto works on other threads. A tick waits for it, so that real time never orders events.
const threaded = new Set();
for (const name of ["importKey", "verify", "digest"]) {
  const real = crypto.subtle[name].bind(crypto.subtle);
  crypto.subtle[name] = (...args) => {
    const work = real(...args).finally(() => threaded.delete(work));
    threaded.add(work);
    return work;
  };
}

async function atRest() {
  await new Promise(setImmediate);
  while (threaded.size > 0) {
    await Promise.allSettled(threaded);
    await new Promise(setImmediate);
  }
}
