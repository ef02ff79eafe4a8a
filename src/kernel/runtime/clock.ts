export interface Clock {
  now(): number;
  /** Returns a function that cancels it. */
  after(milliseconds: number, work: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(milliseconds, work) {
    const timer = setTimeout(work, milliseconds);
    return () => clearTimeout(timer);
  },
};

export function sleep(clock: Clock, milliseconds: number): Promise<void> {
  return new Promise((resolve) => clock.after(milliseconds, resolve));
}

/** The work's result, or undefined if it takes longer. The work itself goes on. */
export function within<Result>(
  clock: Clock,
  milliseconds: number,
  work: Promise<Result>,
): Promise<Result | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(milliseconds, () => resolve(undefined));
    work.then(resolve, reject).finally(cancel);
  });
}

/** Repeats the work until the returned function is called. */
export function every(clock: Clock, milliseconds: number, work: () => void): () => void {
  const tick = (): void => {
    cancel = clock.after(milliseconds, tick);
    work();
  };
  let cancel = clock.after(milliseconds, tick);
  return () => cancel();
}
