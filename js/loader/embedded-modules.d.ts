/** The build writes one such module for each binary. */
declare module 'embedded:*' {
  /** A licence notice, and on the last line the binary in base64. */
  export const text: string;
}
