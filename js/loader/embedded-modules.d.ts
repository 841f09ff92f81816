/** The build writes one such module for each binary. */
declare module 'embedded:*' {
  export const base64: string;
}
