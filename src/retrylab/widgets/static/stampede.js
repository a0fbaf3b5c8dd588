// Unpacks one stampede as Python recorded it, and looks up what each client is doing at a given time.

/**
 * @typedef {object} RunData
 * @property {string} summary
 * @property {{name: string, value: string, note: string, is_bad: boolean}[]} totals
 * @property {number} clients
 * @property {number} capacity
 * @property {number} peak
 * @property {number} outage
 * @property {number} horizon
 * @property {{size: number, name: string}} unit
 * @typedef {Record<"client" | "start" | "end" | "ending" | "after" | "rank" | "peaks", string>} PackedArrays
 * @typedef {ReturnType<typeof unpack>} Run
 */

/** The values of Python's `State` and `Ending`. */
export const [WAITING, DOWNLOADING, TIMED_OUT, DONE, GAVE_UP] = [0, 1, 2, 3, 4];
export const REFUSED = 0;
const MOST_UNEQUAL = 8;

/**
 * Decode base64 text into a buffer.
 * @param {string} text
 */
function bytes(text) {
  const binary = atob(text);
  const array = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) {
    array[index] = binary.charCodeAt(index);
  }
  return array.buffer;
}

/**
 * Decode a run's packed arrays, and list the attempts of each client.
 * @param {RunData & PackedArrays} data
 */
export function unpack(data) {
  const client = new Uint16Array(bytes(data.client));
  /** @type {number[][]} */
  const attemptsOf = Array.from({ length: data.clients }, () => []);
  client.forEach((each, attempt) => attemptsOf[each].push(attempt));
  return {
    .../** @type {RunData} */ (data),
    span: data.horizon, // The seconds that `peaks` covers. `horizon` may grow, to match another run's.
    client,
    attemptsOf,
    start: new Float32Array(bytes(data.start)),
    end: new Float32Array(bytes(data.end)),
    ending: new Uint8Array(bytes(data.ending)),
    after: new Uint8Array(bytes(data.after)),
    rank: new Uint16Array(bytes(data.rank)),
    peaks: new Uint16Array(bytes(data.peaks)),
  };
}

/**
 * Give the runs one time axis, unless that would flatten the quick one. Return whether they are left apart.
 * @param {Run[]} runs
 */
export function shareAnAxis(runs) {
  const [longest] = [...runs].sort((one, other) => other.span - one.span);
  const areApart = runs.some((run) => longest.span > MOST_UNEQUAL * run.span);
  for (const run of areApart ? [] : runs) {
    [run.horizon, run.unit] = [longest.span, longest.unit];
  }
  return areApart;
}

/**
 * Return each client's state, and the number of its latest attempt, which is -1 before its first.
 * @param {Run} run
 * @param {number} time
 */
export function clientsAt(run, time) {
  return run.attemptsOf.map((attempts) => {
    let attempt = -1;
    for (let index = 0; index < attempts.length && run.start[attempts[index]] <= time; index++) {
      attempt = attempts[index];
    }
    const state = attempt < 0 ? WAITING : run.end[attempt] > time ? DOWNLOADING : run.after[attempt];
    return { state, attempt };
  });
}
