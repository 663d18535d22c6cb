/** How much one kind of file may hold. Each remedy is a sentence. */
export interface Bounds {
  bytes: number;
  /** Of the YAML as it is written: words, punctuation and spaces. */
  lexemes: number;
  /** With its aliases written out. */
  values: number;
  ifTooLarge: string;
  ifTooMany: string;
}
