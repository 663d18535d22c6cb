import TinyQueue from "tinyqueue";

export const START = 1_000_000;

/** Simulated time: it jumps from one event to the next. */
export class Clock {
  now = START;
  private serial = 0;
  private readonly events = new TinyQueue([], (a, b) => a.at - b.at || a.serial - b.serial);

  after(millis: number, action: () => void) {
    this.events.push({ at: this.now + millis, serial: this.serial++, action });
  }

  run(millis: number) {
    const end = this.now + millis;
    while (this.events.peek()?.at <= end) {
      const { at, action } = this.events.pop();
      this.now = at;
      action();
    }
    this.now = end;
  }
}
